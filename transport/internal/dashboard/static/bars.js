// Amounts as bars. Each has its figures in text as well, so colour is never the only way to read one.

import { h } from "./dom.js";
import { amount, percent, resourceNames } from "./format.js";
import { muted, name } from "./widgets.js";

/** @import { Content } from "./dom.js" */
/** @import { Amounts, Role, Split } from "./types.js" */

/** @typedef {[kind: string, amount: number][]} Parts a kind is both a label and a class that gives the colour */

/**
 * @param {Parts} parts
 * @param {number} whole
 * @param {string} [title]
 */
export function bar(parts, whole, title) {
  return h("div.bar", { title }, parts.map(([kind, n]) => h(`span.${kind}`, { style: `width: ${n > 0 ? (100 * n) / Math.max(whole, n) : 0}%;` })));
}

/**
 * A bar with a heading and a legend.
 * @param {string} resource
 * @param {Content} headline
 * @param {Parts} parts
 * @param {Content} [remark] what follows the last part in the legend
 */
export function gauge(resource, headline, parts, remark) {
  return h("div.gauge", {},
    h("div.heading", {}, h("strong", {}, name(resource)), muted(headline)),
    bar(parts, parts.reduce((sum, [, n]) => sum + n, 0)),
    h("div.legend", {}, parts.map(([kind, n]) => h("span", {}, h(`i.${kind}`), h("b", {}, amount(resource, n)), " ", muted(kind))), remark));
}

const KINDS = /** @type {const} */ (["allocated", "offered", "reserved", "free"]);

/** @type {(split: Split) => Parts} */
const partsOf = (split) => KINDS.map((kind) => [kind, split[kind]]);

export const capacityLegend = () => h("div.legend", {}, KINDS.map((kind) => muted(h(`i.${kind}`), kind)));

/** @type {(splits: Record<string, Split>, kept?: Amounts) => HTMLElement[]} */
export const capacityGauges = (splits, kept) =>
  resourceNames(splits).map((resource) => {
    const split = splits[resource];
    const share = split.total > 0 ? percent(split.allocated / split.total) : "none";
    return gauge(resource, `${share} of ${amount(resource, split.total)} allocated`, partsOf(split),
      !!kept && Object.hasOwn(kept, resource) && muted(`of which ${amount(resource, kept[resource])} kept for guarantees`));
  });

/** @typedef {(resource: string, split: Split | undefined) => Content} Meter */

/** @type {Meter} */
export const capacityMeter = (resource, split) => meter(resource, split, "allocated");
/** @type {Meter} */
export const freeMeter = (resource, split) => meter(resource, split, "free");

/**
 * One resource, to fit a cell.
 * @param {string} resource
 * @param {Split | undefined} split
 * @param {keyof Split} figure the part that is written out
 */
function meter(resource, split, figure) {
  if (!split) return false;
  const parts = partsOf(split);
  return h("div.meter", {},
    h("span", {}, amount(resource, split[figure]), muted(` / ${amount(resource, split.total)}`)),
    bar(parts, split.total, parts.map(([kind, n]) => `${amount(resource, n)} ${kind}`).join(", ")));
}

export const shareMeter = (/** @type {number} */ share) => h("div.share", {}, bar([["allocated", share]], 1), h("span", {}, percent(share)));

/** What a role consumes of each resource in its quota, against the guarantee and the limit. */
export function quotaMeters(/** @type {Role} */ { guarantees, limits, consumed, unknown_resources: unknown }) {
  return resourceNames(guarantees, limits).map((resource) => {
    const used = consumed[resource] ?? 0;
    const bounds = Object.entries({ guarantee: guarantees[resource], limit: limits[resource] }).filter(([, n]) => n !== undefined);
    const whole = Math.max(used, ...bounds.map(([, n]) => n));
    const atLimit = used >= limits[resource];
    return h("div.meter.quota", {},
      h("span", {}, amount(resource, used), " ", name(resource),
        unknown.includes(resource) ? h("b.at-limit", {}, " no agent has it") : atLimit && h("b.at-limit", {}, " at limit")),
      h("span.legend", {}, bounds.map(([kind, n]) => h("span.muted", {}, h(`i.${kind}`), `${kind} ${amount(resource, n)}`))),
      h("div.scale", {},
        bar([[atLimit ? "capped" : "allocated", used]], whole),
        bounds.map(([kind, n]) => h(`i.${kind}`, { style: `left: ${whole > 0 ? (100 * n) / whole : 0}%;` }))));
  });
}
