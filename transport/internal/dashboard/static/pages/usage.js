// What is used of what is allocated, and what is lent of the rest.

import { gauge } from "../bars.js";
import { amount, amounts, count, number, percent, resourceNames } from "../format.js";
import { SELDOM, watch } from "../live.js";
import { href } from "../route.js";
import { card, frameworkLink, link, loaded, muted, name, note, table } from "../widgets.js";

/** @import { Feed } from "../live.js" */
/** @import { Executor, Split, Summary, Usage } from "../types.js" */

export function usageCard() {
  /** @type {Feed<Usage>} */
  const usage = watch("dashboard/usage", {}, SELDOM);
  return card("Usage", false, loaded(usage, ({ agents, sampled, resources }) => {
    const measured = resourceNames(resources).filter((resource) => resources[resource].used + resources[resource].idle > 0);
    return [
      measured.length === 0 && note("No usage has been reported in the last minute."),
      measured.map((resource) => {
        const { used, idle, unmeasured } = resources[resource];
        return gauge(resource, `${percent(used / (used + idle))} of measured in use`, [["used", used], ["idle", idle], ["unmeasured", unmeasured]]);
      }),
      sampled < agents && note(`Estimated from ${number(sampled)} of ${count(agents, "agent")}.`),
    ];
  }));
}

export const loanGauges = (/** @type {Record<string, Split>} */ revocable) =>
  resourceNames(revocable).map((resource) => {
    const { total, allocated, offered, reserved, free } = revocable[resource];
    return gauge(resource, `${amount(resource, total)} lendable`, [["lent", allocated], ["offered", offered], ["free", reserved + free]]);
  });

export function lendingCard(/** @type {Summary} */ { estimator, capacity, evictions }) {
  const gauges = loanGauges(capacity.revocable);
  return card("Lending", muted(estimator === "off" ? "off" : `${estimator} estimator`),
    gauges.length > 0 ? gauges : note(estimator === "off" ? "Idle resources are not lent." : "There is nothing to lend."),
    evictions.total > 0 && note(link(href("operations"), count(evictions.total, "eviction")), " under way."));
}

export function agentUsageCard(/** @type {string} */ agent) {
  /** @type {Feed<{executors: Executor[]}>} */
  const usage = watch(`v1/agents/${encodeURIComponent(agent)}/usage`, {}, SELDOM);
  return card("Usage", false, loaded(usage, ({ executors }) =>
    table(executors.filter(({ used }) => used), "No usage has been reported in the last minute.", {
      Framework: (e) => frameworkLink(e.framework),
      Executor: (e) => name(e.executor),
      "In use": (e) => amounts(e.used ?? {}),
      Peak: (e) => amounts(e.peak ?? {}),
    })));
}
