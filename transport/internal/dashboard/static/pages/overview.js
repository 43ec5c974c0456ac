import { describeMaster } from "../banners.js";
import { capacityGauges } from "../bars.js";
import { h } from "../dom.js";
import { count, number } from "../format.js";
import { SELDOM, watch } from "../live.js";
import { href } from "../route.js";
import { badge, card, link, loaded, muted, name, note } from "../widgets.js";
import { roleTree } from "./roles.js";
import { lendingCard, usageCard } from "./usage.js";

/** @import { Content } from "../dom.js" */
/** @import { Feed } from "../live.js" */
/** @import { Route } from "../route.js" */
/** @import { Amounts, ClusterNode, Page, Role, Summary } from "../types.js" */

const ROLES_SHOWN = 10;

/**
 * @param {Route} _
 * @param {Summary} summary
 */
export function overviewPage(_, summary) {
  const { agents, frameworks, offers, waiting, operations, orphans, evictions, capacity, paused } = summary;
  const gauges = capacityGauges(capacity.firm, summary.kept);
  const orphaned = orphans.total > 0 && `${orphans.total === 1 ? "role" : "roles"} with no framework`;
  return [
    h("div.tiles", {},
      census("Agents", "agents", agents),
      census("Frameworks", "frameworks", frameworks),
      tile("Waiting requests", href("queue"), waiting.requests, `for ${count(waiting.members, "member")}`),
      tile("Offers", href("frameworks"), offers, paused ? "allocation is paused" : "not yet answered"),
      tile("Pending operations", href("operations"), operations.total, `and ${count(evictions.total, "eviction")}`),
      tile("Orphaned reservations", href("operations"), orphans.total, orphaned || "none to give up")),
    h("div.columns", {},
      h("div.stack", {}, card("Capacity", false, gauges.length > 0 ? gauges : note("No agent has been added yet.")), rolesCard()),
      h("div.stack", {}, nodesCard(summary), masterCard(summary), usageCard(), lendingCard(summary))),
  ];
}

/** @type {(title: string, address: string, n: number, detail: Content) => HTMLElement} */
const tile = (title, address, n, detail) => h("a.card.tile", { href: address }, h("span", {}, title), h("strong", {}, number(n)), muted(detail));

/**
 * @param {string} title
 * @param {string} section
 * @param {Amounts} marks
 */
function census(title, section, { registered = 0, ...others }) {
  const present = registered + (others.recovering ?? 0);
  const unusual = Object.entries(others).map(([mark, n]) => `${number(n)}\u00a0${mark}`);
  return tile(title, href(section), present, unusual.join(", ") || (present > 0 ? "all registered" : "none yet"));
}

function rolesCard() {
  /** @type {Feed<Page<Role>>} */
  const roles = watch("dashboard/roles");
  const total = roles.value?.total ?? 0;
  return card("Roles", total > ROLES_SHOWN && link(href("roles"), `All ${number(total)}`),
    loaded(roles, ({ items }) => roleTree(items.slice(0, ROLES_SHOWN), "There are no roles yet.")));
}

function masterCard(/** @type {Summary} */ { master }) {
  if (master.epoch === 0) return card("Master", false, note("No master has opened a session."));
  return card("Master", false, h("p", {}, master.live ? "The master is " : "None leads. The last was ", ...describeMaster(master), "."));
}

function nodesCard(/** @type {Summary} */ { node }) {
  /** @type {Feed<{items: ClusterNode[]}>} */
  const { value, error } = watch("dashboard/nodes", {}, SELDOM);
  // Only the leader knows who answers, and an earlier leader's word is worth nothing.
  const found = !error && value?.items.some(({ id, state }) => state === "leader" && id === node.leader) ? value.items : [];
  const rows = node.members.toSorted((a, b) => a.id.localeCompare(b.id)).map(({ id, address }) => {
    const { state = "voter", reachable, applied_index = 0 } = found.find((m) => m.id === id) ?? {};
    const standing = state !== "voter" ? state : reachable ? "follower" : "unreachable";
    return h("li", {},
      h("span", {}, h("strong", {}, name(id)), " ", muted(name(address))),
      muted(reachable && `index ${number(applied_index)}`),
      badge(id === node.leader ? "leader" : reachable === undefined ? "member" : standing));
  });
  return card("Nodes", muted(`term ${number(node.term)}`), h("ul.nodes", {}, rows));
}
