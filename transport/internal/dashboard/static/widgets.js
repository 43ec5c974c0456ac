// The pieces that pages are made of.

import { h } from "./dom.js";
import { number, sentence } from "./format.js";
import { currentRoute, href, hrefWith } from "./route.js";

/** @import { Content } from "./dom.js" */
/** @import { Feed } from "./live.js" */
/** @import { Amounts, Page, Requester } from "./types.js" */

const PAGE_SIZE = 50; // as in internal/survey

/** A name that someone else chose. It cannot turn the text around it, whatever its direction. */
export const name = (/** @type {string} */ text) => h("bdi", {}, text);

/**
 * @param {string} address
 * @param {string} text
 */
export const link = (address, text) => h("a", { href: address }, name(text));
export const agentLink = (/** @type {string} */ id) => id && link(href("agents", id), id);
export const frameworkLink = (/** @type {string} */ id) => id && link(href("frameworks", id), id);
/** @type {(framework: string, id: string) => Content} */
export const requestLink = (framework, id) => id && link(href("queue", "", { framework, q: id }), id);
export const roleLink = (/** @type {string} */ role) => role && link(href("roles", "", { q: role }), role);
/** @type {(requester: Requester) => Content} */
export const requesterLink = ({ framework = "", request, role }) =>
  request ? [requestLink(framework, request), " as ", roleLink(role)] : ["role ", roleLink(role)];

export const muted = (/** @type {Content[]} */ ...content) => h("span.muted", {}, ...content);
export const note = (/** @type {Content[]} */ ...content) => h("p.note", {}, ...content);

/** A long list of resources breaks between them. */
export const code = (/** @type {string} */ text) => h("code", {}, text.split(/(?<=;)/).map((piece) => [piece, h("wbr")]));

/** @type {Record<string, string | undefined>} */
const TONES = {
  registered: "good", leader: "accent", allocated: "accent", running: "good", hold: "accent",
  offered: "warn", recovering: "warn", maintenance: "warn", draining: "warn", evicting: "warn", joining: "warn", expected: "warn", waiting: "warn",
  unreachable: "bad", overdrawn: "bad", failed: "bad", overdue: "bad",
};

export const badge = (/** @type {string} */ mark) => h(`span.badge.${TONES[mark] ?? "plain"}`, {}, mark);
export const badges = (/** @type {string[]} */ marks) => h("span.badges", {}, marks.map(badge));

/**
 * @param {string} title
 * @param {Content} aside what stands opposite the title
 * @param {...Content} content
 */
export const card = (title, aside, ...content) =>
  h("section.card", { "aria-label": title }, h("header", {}, h("h2", {}, title), aside), ...content);

/** Terms and their values. Those without one are left out. */
export const facts = (/** @type {Record<string, Content>} */ values) =>
  h("dl.facts", {}, Object.entries(values).map(([term, value]) => !!value && [h("dt", {}, term), h("dd", {}, value)]));

/**
 * @template T
 * @param {T[]} items
 * @param {string} empty what to say if there are none
 * @param {Record<string, (item: T) => Content>} columns by heading
 */
export function table(items, empty, columns) {
  if (items.length === 0) return note(empty);
  const cells = Object.entries(columns);
  return h("table", {},
    h("thead", {}, h("tr", {}, cells.map(([heading]) => h("th", { scope: "col" }, heading)))),
    h("tbody", {}, items.map((item) => h("tr", {}, cells.map(([heading, cell]) => h("td", { "data-label": heading }, cell(item)))))));
}

/**
 * Shows a feed's value, or why there is none. An old value stands while the node is away, since a banner says so.
 * @template T
 * @param {Feed<T>} feed
 * @param {(value: T) => Content} show
 */
export function loaded({ value, error }, show) {
  if (error && (!value || error.code !== "unreachable")) return note(sentence(error.message));
  return value ? show(value) : note("Loading…");
}

/** Says so if a list has been cut short. */
export const rest = (/** @type {Page<unknown>} */ { items, total }) =>
  total > items.length && note(`These are the first ${number(items.length)} of ${number(total)}.`);

export function pager(/** @type {Page<unknown>} */ { items, before, total }) {
  if (total === items.length) return false;
  const previous = Math.ceil(before / PAGE_SIZE);
  /** @type {(label: string, page: number | false) => HTMLElement} */
  const turn = (label, page) => h("a.button", { href: page !== false && hrefWith({ page: String(page) }) }, label);
  return h("nav.pager", { "aria-label": "Pages" },
    muted(items.length > 0 ? `${number(before + 1)}–${number(before + items.length)} of ${number(total)}` : `${number(total)} on earlier pages`),
    turn("Previous", previous > 0 && previous),
    turn("Next", before + items.length < total && previous + 2));
}

/**
 * A search box, a choice among the marks that some item has, and the filters that a link has set.
 * @param {string} hint
 * @param {Amounts} [marks] how many items have each
 */
export function filters(hint, marks = {}) {
  const { q = "", mark = "", framework, role } = currentRoute().parameters;
  /** @type {(value: string, ...label: Content[]) => HTMLElement} */
  const choice = (value, ...label) => h("a.chip", { href: hrefWith({ mark: value }), "aria-current": value === mark && "true" }, ...label);
  const choices = Object.entries(mark ? { [mark]: 0, ...marks } : marks).sort(([a, m], [b, n]) => n - m || a.localeCompare(b));
  return h("div.filters", {},
    h("input", { type: "search", name: "q", value: q, placeholder: hint, "aria-label": hint, autocomplete: "off", spellcheck: "false" }),
    choices.length > 0 && [choice("", "all"), choices.map(([value, n]) => choice(value, value, " ", muted(number(n))))],
    Object.entries({ framework, role }).map(([filter, value]) => !!value &&
      h("a.chip", { href: hrefWith({ [filter]: "" }), "aria-current": "true", title: "Remove this filter" }, `${filter} `, name(value), " ×")));
}
