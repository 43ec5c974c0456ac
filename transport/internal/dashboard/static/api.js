// Reads from the node that served the page.

/** The token lasts as long as the tab. It is in no cookie, so no other site can have it sent. */
export const token = {
  get: () => sessionStorage.getItem("allot.token") ?? "",
  set: (/** @type {string} */ value) => sessionStorage.setItem("allot.token", value),
};

/** @typedef {{code: string, message: string}} Failure an error of the API, or "unreachable" */

/**
 * @template T
 * @param {string} url relative, so that a proxy may put the page under a prefix
 * @param {AbortSignal} signal
 * @returns {Promise<{value?: T, error?: Failure}>}
 */
export async function get(url, signal) {
  try {
    const response = await fetch(url, { signal, headers: token.get() ? { Authorization: `Bearer ${token.get()}` } : {} });
    const body = JSON.parse(await response.text(), withoutPrototype);
    if (response.ok) return { value: body };
    if (body.error?.code) return { error: body.error };
  } catch {
    // No answer, or a proxy's.
  }
  return { error: { code: "unreachable", message: "this node does not answer" } };
}

/**
 * Users choose the keys, and a resource may be called "constructor".
 * @param {string} _
 * @param {unknown} value
 */
function withoutPrototype(_, value) {
  return value instanceof Object && !Array.isArray(value) ? Object.setPrototypeOf(value, null) : value;
}
