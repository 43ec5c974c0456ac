import { shareMeter } from "../bars.js";
import { h } from "../dom.js";
import { amounts, count, number } from "../format.js";
import { watch } from "../live.js";
import { href } from "../route.js";
import { badges, card, filters, frameworkLink, link, loaded, muted, name, note, pager, rest, roleLink, table } from "../widgets.js";
import { whyCard } from "./why.js";

/** @import { Feed } from "../live.js" */
/** @import { Route } from "../route.js" */
/** @import { Framework, FrameworkDetail, Page, Summary } from "../types.js" */

const ROLES_SHOWN = 3;

/**
 * @param {Route} route
 * @param {Summary} summary
 */
export function frameworksPage({ parameters: { q, mark, role, page } }, summary) {
  /** @type {Feed<Page<Framework>>} */
  const frameworks = watch("dashboard/frameworks", { q, mark, role, page });
  return card("Frameworks", muted("What is held includes offers"),
    filters("Search by ID or role", summary.frameworks),
    loaded(frameworks, (found) => [
      table(found.items, "No framework matches.", {
        Framework: (f) => frameworkLink(f.id),
        State: (f) => badges(f.marks),
        Roles: ({ roles }) => [
          roles.items.slice(0, ROLES_SHOWN).flatMap(({ role }, i) => [i > 0 && ", ", roleLink(role)]),
          roles.total > ROLES_SHOWN && muted(` and ${number(roles.total - ROLES_SHOWN)} more`),
        ],
        Share: (f) => shareMeter(f.share),
        Holds: (f) => muted(name(amounts(f.held))),
        "": (f) => link(href("frameworks", f.id, { why: "1" }), "Why no offers?"),
      }),
      pager(found),
    ]));
}

export function frameworkPage(/** @type {Route} */ route) {
  /** @type {Feed<FrameworkDetail>} */
  const framework = watch(`dashboard/frameworks/${encodeURIComponent(route.id)}`);
  return [
    h("h1", {}, name(route.id), " ", framework.value && badges(framework.value.marks)),
    h("div.stack", {}, loaded(framework, ({ id, roles, capabilities }) => [
      card("Roles", false,
        table(roles.items, "It has no role.", {
          Role: (m) => [roleLink(m.role), " ", badges([...(m.suppressed ? ["suppressed"] : []), ...(m.subscribed ? [] : ["unsubscribed"])])],
          Share: (m) => shareMeter(m.share),
          Holds: (m) => muted(name(amounts(m.held))),
          On: (m) => link(href("agents", "", { framework: id, role: m.role }), count(m.agents, "agent")),
        }),
        rest(roles),
        capabilities.length > 0 && note(`Capabilities: ${capabilities.join(", ")}`)),
      whyCard(route),
    ])),
  ];
}
