// Keeps fresh what the page shows, and nothing else. It polls: most changes of the ledger make no
// event, and the events of one large cycle outweigh all that the page reads in an hour.

import { get } from "./api.js";

/** Periods, in milliseconds. What only the leader knows is asked for less often. */
export const OFTEN = 2000, SELDOM = 5000, ONCE = Infinity;

/**
 * The latest reply of one route. The value outlasts an error and a change of the query, so the page does not flicker.
 * @template T
 */
export class Feed {
  /** @type {T | undefined} */ value;
  /** @type {import("./api.js").Failure | undefined} */ error;
  /** When the value came. */ at = new Date();
  loading = false;
  url = "";
  #timer = 0;
  #request = new AbortController();

  /** @param {number} period */
  constructor(period) {
    this.period = period;
  }

  async load() {
    this.stop();
    const { signal } = (this.#request = new AbortController());
    const patience = AbortSignal.timeout(this.period === ONCE ? 60_000 : 10_000);
    this.loading = true;
    const { value, error } = await get(this.url, AbortSignal.any([signal, patience]));
    if (signal.aborted) return;
    this.loading = false;
    this.error = error;
    if (!error) [this.value, this.at] = [value, new Date()];
    if (this.period !== ONCE && error?.code !== "unauthenticated") {
      this.#timer = setTimeout(() => document.hidden || this.load(), this.period);
    }
    redraw();
  }

  stop() {
    clearTimeout(this.#timer);
    this.#request.abort();
  }
}

/** @type {Map<string, Feed<unknown>>} by path */
const feeds = new Map();
/** @type {Set<string>} the paths that the present drawing has read */
const watched = new Set();
let draw = () => {};

/**
 * Returns the feed of a route, which runs for as long as each drawing asks for it.
 * @template T
 * @param {string} path
 * @param {Record<string, string | undefined>} [parameters] empty ones are left out
 * @returns {Feed<T>}
 */
export function watch(path, parameters = {}, period = OFTEN) {
  const feed = feeds.get(path) ?? new Feed(period);
  feeds.set(path, feed);
  watched.add(path);
  const url = withQuery(path, parameters);
  if (feed.url !== url) {
    feed.url = url;
    feed.load();
  }
  return /** @type {Feed<T>} */ (feed);
}

/**
 * @param {string} path
 * @param {Record<string, string | undefined>} parameters
 */
export function withQuery(path, parameters) {
  const query = new URLSearchParams(Object.entries(parameters).flatMap(([name, value]) => (value ? [[name, value]] : [])));
  return query.size > 0 ? `${path}?${query}` : path;
}

export function redraw() {
  watched.clear();
  draw();
  forget((path) => !watched.has(path));
}

/** Drops feeds, so that the next drawing asks again. */
export function forget(/** @type {(path: string, feed: Feed<unknown>) => boolean} */ unwanted) {
  for (const [path, feed] of feeds) {
    if (!unwanted(path, feed)) continue;
    feed.stop();
    feeds.delete(path);
  }
}

/** Draws now, and whenever a feed has news. A hidden tab asks for nothing. */
export function run(/** @type {() => void} */ drawing) {
  draw = drawing;
  document.addEventListener("visibilitychange", () => {
    for (const feed of feeds.values()) {
      if (!document.hidden && feed.period !== ONCE) feed.load();
    }
  });
  redraw();
}
