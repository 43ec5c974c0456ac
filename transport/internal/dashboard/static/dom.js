// Pages build a whole new tree on each change, and patch brings the document in line with it.

/** @typedef {Node | string | false | undefined} Leaf */
/** @typedef {Leaf | (Leaf | Leaf[])[]} Content */

/**
 * Makes an element. A string is always text, never markup.
 * @param {string} selector a tag, and any classes: "span.badge.bad"
 * @param {Record<string, string | boolean | undefined>} [attributes]
 * @param {...Content} content
 */
export function h(selector, attributes = {}, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length > 0) element.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) setAttribute(element, name, value === true ? "" : value);
  }
  element.append(...content.flat(2).filter((leaf) => leaf !== false && leaf !== undefined));
  return element;
}

/**
 * @param {HTMLElement} element
 * @param {string} name
 * @param {string} value
 */
function setAttribute(element, name, value) {
  // The Content-Security-Policy forbids the attribute, and allows the property.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
  // What a person has typed stays until the page asks for another value.
  if (name === "value" && element instanceof HTMLInputElement && element.value !== value) element.value = value;
}

/**
 * Changes only what differs, so that focus, selection and a click under way outlast an update.
 * @param {Node} shown
 * @param {Node} wanted is taken apart
 */
export function patch(shown, wanted) {
  if (shown.nodeName !== wanted.nodeName) {
    shown.parentNode?.replaceChild(wanted, shown);
  } else if (shown instanceof HTMLElement && wanted instanceof HTMLElement) {
    for (const name of shown.getAttributeNames()) {
      if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
    }
    for (const { name, value } of wanted.attributes) {
      if (shown.getAttribute(name) !== value) setAttribute(shown, name, value);
    }
    const old = [...shown.childNodes];
    const fresh = [...wanted.childNodes];
    fresh.forEach((child, i) => (i < old.length ? patch(old[i], child) : shown.append(child)));
    old.slice(fresh.length).forEach((child) => child.remove());
  } else if (shown.nodeValue !== wanted.nodeValue) {
    shown.nodeValue = wanted.nodeValue;
  }
}
