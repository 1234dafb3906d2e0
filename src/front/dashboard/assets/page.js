// What every view uses. Text only ever becomes text nodes here.

/**
 * @typedef {{id: string, short_id: string, title: string, workspace: string, last_activity_at: string,
 *   expires_at: string | null, pinned: boolean, busy: boolean, source: string | null, active_leaf: string,
 *   bytes: number, parent?: string, run_state?: string}} Session
 * @typedef {{error: string, hint: string | null}} Problem
 * @typedef {Node | string | false | null | undefined} Child
 * @typedef {{root: HTMLElement, signal: AbortSignal, query: URLSearchParams}} View
 */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  return fill(element, ...children);
}

/**
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flatMap((child) => child || []));
  return parent;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 */
export function button(label, onclick, className = "") {
  return h("button", { type: "button", className, onclick }, label);
}

/**
 * @param {string} path
 * @param {Record<string, string | null | undefined>} fields
 */
export function withQuery(path, fields) {
  const query = new URLSearchParams(Object.entries(fields).flatMap(([name, value]) => (value ? [[name, value]] : [])));
  return query.size ? `${path}?${query}` : path;
}

export class Refused extends Error {
  /** @param {Problem} problem @param {number} status */
  constructor(problem, status) {
    super(explain(problem));
    this.status = status;
  }
}

/** @param {Problem} problem */
export function explain({ error, hint }) {
  return hint ? `${error}\n${hint}` : error;
}

/**
 * @param {string} path
 * @param {{method?: string, body?: object, signal?: AbortSignal}} options
 * @returns {Promise<any>}
 */
export async function api(path, { method = "GET", body, signal } = {}) {
  const headers = { "content-type": "application/json" };
  const response = await fetch(`/api${path}`, { method, headers, body: JSON.stringify(body), signal });
  if (response.ok) return response.json();
  const isJson = response.headers.get("content-type")?.includes("json");
  throw new Refused(isJson ? await response.json() : { error: await response.text(), hint: null }, response.status);
}

/**
 * Calls `step` until `signal` aborts, waiting between calls for as many milliseconds as it returns.
 * The result runs it at once.
 * @param {AbortSignal} signal
 * @param {() => Promise<number>} step
 */
export function poll(signal, step) {
  let wake = () => {};
  let isDue = false;
  (async () => {
    while (!signal.aborted) {
      isDue = false;
      const wait = await step().catch((error) => (report(error), 3000));
      if (isDue) continue;
      await new Promise((resolve) => setTimeout((wake = () => resolve(null)), document.hidden ? wait * 5 : wait));
    }
  })();
  return () => {
    isDue = true;
    wake();
  };
}

let toastTimer = 0;

/** @param {string} text */
export function toast(text) {
  Object.assign(byId("toast"), { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").hidden = true), 6000);
}

/** @param {Error} error */
export function report(error) {
  if (error.name === "AbortError") return;
  toast(error instanceof Refused ? error.message : `Cannot reach raw: is the dashboard still running? (${error.message})`);
}

/** @param {string} url */
export function navigate(url, replace = false) {
  history[replace ? "replaceState" : "pushState"](null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Tells the list that a session has changed. */
export function sessionsChanged() {
  dispatchEvent(new Event("sessions-changed"));
}

/** @param {string} heading @param {Child[]} body */
export function emptyState(heading, ...body) {
  return h("div", { className: "empty" }, h("h2", {}, heading), ...body);
}

/** @param {number} seconds */
function span(seconds) {
  if (seconds < 3570) return `${Math.max(1, Math.round(seconds / 60))}m`;
  return seconds < 84600 ? `${Math.round(seconds / 3600)}h` : `${Math.round(seconds / 86400)}d`;
}

/** @param {string} time */
export function age(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  return seconds < 60 ? "just now" : `${span(seconds)} ago`;
}

/** @param {Session} session */
export function expiry({ pinned, parent, expires_at }) {
  if (pinned) return "pinned";
  if (!expires_at) return parent ? "goes with its parent" : "never expires";
  return `expires in ${span((Date.parse(expires_at) - Date.now()) / 1000)}`;
}

/** @param {number} number @param {string} noun */
export function count(number, noun, plural = `${noun}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;
}
