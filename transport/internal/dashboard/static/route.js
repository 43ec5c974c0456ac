// All that a person has chosen is in the address, as "#/section/ID?parameters", so any view can be linked to.

import { withQuery } from "./live.js";

/** @typedef {{section: string, id: string, parameters: Record<string, string | undefined>}} Route */

/** @returns {Route} */
export function currentRoute() {
  const [path, ...query] = location.hash.split("?");
  const [, section = "", id = ""] = path.split("/");
  const parameters = Object.fromEntries(new URLSearchParams(query.join("?")));
  try {
    return { section, id: decodeURIComponent(id), parameters };
  } catch {
    return { section, id, parameters }; // Typed by hand, with a bare "%".
  }
}

/**
 * @param {string} section
 * @param {Route["parameters"]} [parameters]
 */
export function href(section, id = "", parameters = {}) {
  return withQuery(id ? `#/${section}/${encodeURIComponent(id)}` : `#/${section}`, parameters);
}

/** The present address with other parameters, on the first page unless they name one. */
export function hrefWith(/** @type {Route["parameters"]} */ changes) {
  const { section, id, parameters } = currentRoute();
  return href(section, id, { ...parameters, page: "", ...changes });
}
