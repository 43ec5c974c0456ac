import { capacityGauges, capacityLegend, capacityMeter } from "../bars.js";
import { h } from "../dom.js";
import { duration, resourceNames } from "../format.js";
import { watch } from "../live.js";
import { href } from "../route.js";
import {
  agentLink, badge, badges, card, code, facts, filters, frameworkLink, link, loaded, name, note, pager, requestLink, rest, roleLink, table,
} from "../widgets.js";
import { agentUsageCard, loanGauges } from "./usage.js";

/** @import { Feed } from "../live.js" */
/** @import { Route } from "../route.js" */
/** @import { Agent, AgentDetail, Drain, Page, Summary } from "../types.js" */

const RESOURCES_SHOWN = 4;

/**
 * @param {Route} route
 * @param {Summary} summary
 */
export function agentsPage({ parameters: { q, mark, framework, role, page } }, summary) {
  /** @type {Feed<Page<Agent>>} */
  const agents = watch("dashboard/agents", { q, mark, framework, role, page });
  const resources = resourceNames(summary.capacity.firm).slice(0, RESOURCES_SHOWN);
  return card("Agents", capacityLegend(),
    filters("Search by ID, host, zone or attribute", summary.agents),
    loaded(agents, (found) => [
      table(found.items, "No agent matches.", {
        Agent: (a) => [agentLink(a.id), a.hostname !== a.id && h("div.muted", {}, name(a.hostname))],
        State: (a) => badges(a.marks),
        ...Object.fromEntries(resources.map((r) => [`Allocated ${r}`, (/** @type {Agent} */ a) => capacityMeter(r, a.capacity.firm[r])])),
      }),
      pager(found),
    ]));
}

export function agentPage(/** @type {Route} */ { id }) {
  /** @type {Feed<AgentDetail>} */
  const agent = watch(`dashboard/agents/${encodeURIComponent(id)}`);
  return [h("h1", {}, name(id), " ", agent.value && badges(agent.value.marks)), loaded(agent, describe)];
}

function drainCard(/** @type {Drain} */ { reason, since, deadline, seconds_left: left }) {
  const local = (/** @type {string} */ time) => new Date(time).toLocaleString();
  return card("Drain", false, facts({
    Reason: reason && name(reason),
    Since: local(since),
    Deadline: deadline ? `${local(deadline)}, ${left ? `in ${duration(left)}` : "which has passed"}` : "None, so nothing is evicted",
  }));
}

function describe(/** @type {AgentDetail} */ agent) {
  const removed = agent.marks.includes("unreachable") || agent.marks.includes("gone");
  const loans = loanGauges(agent.capacity.revocable);
  return h("div.columns", {},
    h("div.stack", {},
      card("Capacity", false, removed ? note("A removed agent counts for nothing.") : capacityGauges(agent.capacity.firm)),
      card("Holdings", false,
        table(agent.holdings.items, "Nothing is offered or allocated here.", {
          Framework: (held) => [frameworkLink(held.framework), h("div.muted", {}, name(held.executor), held.request && [" of ", requestLink(held.framework, held.request)])],
          State: (held) => badges([held.state, held.cause].filter(Boolean)),
          Role: (held) => roleLink(held.role),
          Resources: (held) => [
            code(held.resources),
            Object.entries(held.devices).map(([resource, indexes]) => h("div.muted", {}, name(resource), ` #${indexes.join(", #")}`)),
          ],
          "": (held) => held.framework && link(href("frameworks", held.framework, { why: "1", agent: agent.id }), "Why no more?"),
        }),
        rest(agent.holdings)),
      !removed && agentUsageCard(agent.id)),
    h("div.stack", {},
      agent.drain && drainCard(agent.drain),
      card("Details", false, facts({
        Host: name(agent.hostname),
        Region: agent.region && name(agent.region),
        Zone: agent.zone && name(agent.zone),
        Attributes: agent.attributes.length > 0 && code(agent.attributes.join(";")),
        Total: agent.total && code(agent.total),
        Available: agent.available && code(agent.available),
      })),
      loans.length > 0 && card("Lending", false, loans)));
}
