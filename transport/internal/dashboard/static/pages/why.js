// An answer costs the node a dry run of a cycle, so it is asked for only when a person says so.

import { bar } from "../bars.js";
import { h } from "../dom.js";
import { count, number } from "../format.js";
import { ONCE, watch } from "../live.js";
import { agentLink, card, loaded, muted, name, note } from "../widgets.js";

/** @import { Feed } from "../live.js" */
/** @import { Route } from "../route.js" */
/** @import { Explanation, Reason } from "../types.js" */

export function whyCard(/** @type {Route} */ { id, parameters: { why, agent = "", role = "" } }) {
  /** @type {Feed<Explanation> | undefined} */
  const answer = why ? watch(`v1/frameworks/${encodeURIComponent(id)}/why`, { agent, role }, ONCE) : undefined;
  /** @type {(field: string, value: string) => HTMLElement} */
  const narrow = (field, value) => h("input", { name: field, value, placeholder: `Any ${field}`, "aria-label": field, autocomplete: "off", spellcheck: "false" });
  return card("Why no offers?", answer?.value && muted(`as of ${answer.at.toLocaleTimeString()}, index ${number(answer.value.index)}`),
    h("form.filters", { name: "why" },
      h("input", { type: "hidden", name: "why", value: "1" }), narrow("agent", agent), narrow("role", role),
      h("button.primary", { disabled: answer?.loading }, answer ? "Refresh" : "Explain")),
    answer ? loaded(answer, explain) : note("A dry run of the next cycle finds what keeps each agent from this framework."));
}

function explain(/** @type {Explanation} */ { agents, reasons }) {
  if (reasons.length === 0) return note("There is no agent to offer.");
  return [...Map.groupBy(reasons, ({ role }) => role)].map(([role, its]) => [
    !!role && h("h3", {}, "As ", name(role)),
    h("ul.reasons", {}, its.map((reason) => describe(reason, agents))),
  ]);
}

/**
 * @param {Reason} reason
 * @param {number} considered
 */
function describe({ cause, agents, examples = [], text, remedy }, considered) {
  return h("li", {},
    h("div.meter", {}, h("strong", {}, count(agents, "agent")), bar([[cause === "offered" ? "used" : "offered", agents]], considered)),
    h("div", {},
      h("p", {}, text),
      !!remedy && h("p.muted", {}, remedy),
      examples.length > 0 && h("p.muted", {}, examples.length < agents ? "Such as " : "On ", examples.map((id, i) => [i > 0 && ", ", agentLink(id)]))));
}
