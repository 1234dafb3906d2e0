// Charts of storage and token use.

import { api, count, fill, h } from "./page.js";

/** @typedef {{requests: number, unknown_requests: number, cost_usd: number | null, unpriced_models: string[], underpriced_requests: number, input_tokens: number | null, output_tokens: number | null}} Total */

const DAYS = 30;
const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** @param {number} size */
function bytes(size) {
  const unit = Math.min(3, Math.floor(Math.log10(size || 1) / 3));
  return `${(size / 1000 ** unit).toFixed(unit ? 1 : 0)} ${["B", "kB", "MB", "GB"][unit]}`;
}

/** @param {Total} total */
function tokens({ input_tokens, output_tokens, unknown_requests, cost_usd, unpriced_models, underpriced_requests }) {
  /** @param {number | null} number */
  const known = (number) => (number === null ? "unknown" : short.format(number) + (unknown_requests ? "+" : ""));
  const atLeast = unknown_requests || underpriced_requests || unpriced_models.length ? "+" : "";
  return `${known(input_tokens)} in, ${known(output_tokens)} out, ${cost_usd === null ? "no price" : `$${cost_usd.toFixed(2)}${atLeast}`}`;
}

/** @param {Total | undefined} total */
const sum = (total) => (total?.input_tokens ?? 0) + (total?.output_tokens ?? 0);

/** @param {number} share */
function bar(share) {
  const element = h("i", {});
  element.style.setProperty("--share", String(share));
  return element;
}

/** @param {string} title @param {[Node | string, number, string][]} rows */
function bars(title, rows) {
  const most = Math.max(1, ...rows.map(([, value]) => value));
  const cells = rows.flatMap(([name, value, label]) => [h("span", {}, name), h("span", {}, bar(value / most)), h("small", {}, label)]);
  return rows.length > 0 && h("section", {}, h("h2", {}, title), h("div", { className: "bars" }, ...cells));
}

/** The month up to the last request, a column a day. @param {Record<string, Total>} days */
function columns(days) {
  const last = Object.keys(days).at(-1);
  if (!last) return h("p", { className: "faint" }, "No model has been asked anything yet.");
  const dates = Array.from({ length: DAYS }, (_, day) => new Date(Date.parse(last) - (DAYS - 1 - day) * 864e5).toISOString().split("T")[0]);
  const most = Math.max(1, ...dates.map((date) => sum(days[date])));
  /** @param {string} date */
  const column = (date) => {
    const label = `${date}: ${days[date] ? tokens(days[date]) : "no requests"}`;
    return h("span", { title: label, role: "img", ariaLabel: label }, bar(sum(days[date]) / most));
  };
  const axis = [dates[0], `busiest day: ${short.format(most)} tokens`, last].map((text) => h("span", {}, text));
  return h("div", {}, h("div", { className: "columns" }, ...dates.map(column)), h("p", { className: "axis faint" }, ...axis));
}

/** @param {import("./page.js").View} view */
export async function stats({ root, signal }) {
  const { store, days, models } = await api("/stats", { signal });
  /** @type {[string, Total][]} */
  const byModel = Object.entries(models);
  /** @type {{id: string, title: string, bytes: number}[]} */
  const largest = store.largest;
  const parts = Object.entries({ Database: store.database_bytes, Payloads: store.payload_bytes, WAL: store.wal_bytes });
  const kept = store.retention_days === "never" ? "for ever" : `for ${count(store.retention_days, "day")} after their last message, unless pinned`;
  document.title = "Usage · raw";
  fill(
    root,
    h(
      "div",
      { className: "sheet" },
      h("h1", {}, "Storage and usage"),
      h("p", { className: "faint" }, `${count(store.sessions, "session")} in ${store.path}, kept ${kept}.`),
      h("section", {}, h("h2", {}, "Tokens by day"), columns(days)),
      bars("Tokens by model", byModel.sort((a, b) => sum(b[1]) - sum(a[1])).map(([model, total]) => [model, sum(total), tokens(total)])),
      bars("Storage", parts.map(([name, size]) => [name, size, bytes(size)])),
      bars("Largest sessions", largest.map((each) => [h("a", { href: `/sessions/${each.id}` }, each.title), each.bytes, bytes(each.bytes)])),
    ),
  );
}
