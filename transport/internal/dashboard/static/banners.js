// What an operator must know whichever page is open.

import { bar } from "./bars.js";
import { h } from "./dom.js";
import { count, duration, number, sentence } from "./format.js";
import { href } from "./route.js";
import { code, link } from "./widgets.js";

/** @import { Content } from "./dom.js" */
/** @import { Feed } from "./live.js" */
/** @import { Recovery, Summary } from "./types.js" */

/** @type {Record<string, string | undefined>} */
const REMEDIES = {
  recovery: " Mend the cause, or decide with “allot recovery remove” or “allot recovery wait”.",
  resurrected: " See “allot reservations --resurrected”, which can also repair them.",
  unreserve: " See “allot operations --state PENDING”. Mend the agent, or give up with “allot unreserve --cancel ID”.",
  eviction: " See “allot evictions”. Have the master end the overdue executors and release them, or remove their agent if it is dead.",
  divergence: " Replace the odd node’s data, and then run “allot verify”.",
};

/** @type {(tone: "warn" | "bad", title: string, ...content: Content[]) => HTMLElement} */
const banner = (tone, title, ...content) => h(`div.banner.${tone}`, {}, h("strong", {}, title), " ", ...content);

export function banners(/** @type {Feed<Summary>} */ { value, error, at }) {
  const lost = error && banner("bad", sentence(error.message),
    value && `What you see is from ${at.toLocaleTimeString()}. `, "The page keeps trying, and every other node serves it too.");
  if (!value) return [lost];
  const { node, master, paused } = value;
  return [
    lost,
    !node.cluster && banner("warn", "This node has no cluster yet.", sentence(node.waiting ?? "it is starting")),
    !error && !!node.cluster && !node.leader &&
      banner("bad", "No leader.", "An election is under way, or this node cannot reach a majority. What you see may be out of date."),
    ...node.alarms.map(({ alarm, message }) => banner("bad", `Alarm: ${alarm}.`, sentence(message), REMEDIES[alarm])),
    paused && banner("warn", "Allocation is paused.", "No offers are made until the command ", code('{"op": "resume"}'), " is submitted."),
    master.epoch > 0 && !master.live &&
      banner("bad", "No master leads.", "Nobody launches what is placed, or answers offers. The last was ", ...describeMaster(master), "."),
    master.recovery.state !== "complete" && recovery(master.recovery),
  ];
}

/** @returns {Content[]} */
export function describeMaster(/** @type {import("./types.js").Master} */ { epoch, name, address, last_heard_seconds: heard }) {
  return [!!name && h("bdi", {}, name), !!address && " at ", !!address && h("bdi", {}, address), !!name && ", ", `epoch ${epoch}`,
    heard !== undefined && `, last heard ${duration(heard)} ago`];
}

function recovery(/** @type {Recovery} */ { state, agents, missing_agents, missing_frameworks, seconds_left }) {
  const returned = agents - missing_agents;
  return banner("warn", "A new master is recovering.",
    `${number(returned)} of ${count(agents, "agent")} are accounted for. Still missing: `,
    link(href("agents", "", { mark: "recovering" }), count(missing_agents, "agent")), " and ",
    link(href("frameworks", "", { mark: "recovering" }), count(missing_frameworks, "framework")), ".",
    state === "waiting" && ` The wait ends in ${number(Math.ceil(seconds_left))} s.`,
    state === "removing" && " They are being removed.",
    bar([["offered", returned]], agents));
}
