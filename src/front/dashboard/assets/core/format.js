// Numbers, times and names, as the page writes them.

/** @import { Session } from "../types.js" */

// No formatter is made ahead of its use, as the first takes longer than drawing the page.

/** @param {number} number */
export const grouped = (number) => (number < 1000 ? String(number) : number.toLocaleString("en"));

/** @param {number} amount */
export const usd = (amount) =>
  amount.toLocaleString("en", { style: "currency", currency: "USD", maximumFractionDigits: 4 });

/** @type {Intl.DateTimeFormat | undefined} */
let times;

/** @param {string} time */
export function localTime(time) {
  times ??= new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
  return times.format(new Date(time));
}

/** @param {number} number @param {string} noun */
export function count(number, noun, plural = `${noun}s`) {
  return `${grouped(number)} ${number === 1 ? noun : plural}`;
}

/** @param {number} size */
export function bytes(size) {
  const unit = Math.min(3, Math.floor(Math.log10(size || 1) / 3));
  return `${(size / 1000 ** unit).toFixed(unit ? 1 : 0)} ${["B", "kB", "MB", "GB"][unit]}`;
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

/** @param {(string | false | null | undefined)[]} facts */
export function dotted(...facts) {
  return facts.filter(Boolean).join(" · ");
}
