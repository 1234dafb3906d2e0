// Numbers, times and names, as the page writes them.

/** @import { Session, Total } from "../types.js" */

// The first page does without `Intl`, whose first use takes longer than drawing that page.

/** @param {number} number */
export const grouped = (number) => String(Math.round(number)).replace(/\B(?=(\d{3})+$)/g, ",");

/** @param {number} amount */
export function usd(amount) {
  if (amount > 0 && amount < 0.005) return `$${amount.toFixed(4)}`;
  const [dollars, cents] = amount.toFixed(2).split(".");
  return `$${grouped(Number(dollars))}.${cents}`;
}

/** A `+` says that some of it is not known. @param {Total} total */
export function cost({ cost_usd, unknown_requests, underpriced_requests, unpriced_models }) {
  const isLow = unknown_requests || underpriced_requests || unpriced_models.length;
  return cost_usd === null ? null : usd(cost_usd) + (isLow ? "+" : "");
}

/** An anchor starts with the number of its item, which a redaction does not change. @param {string} anchor */
export const numberOf = (anchor) => parseInt(anchor);

/** The last two names of a folder. @param {string} path */
export const folderName = (path) => path.split(/[/\\]/).slice(-2).join("/") || "no folder";

/** @type {Intl.DateTimeFormat | undefined} */
let times;

/**
 * Formats a time as `2026-03-14 09:30` in the server's zone. The Swedish locale has that format.
 * @param {string} time
 */
export function localTime(time) {
  const timeZone = document.body.dataset.zone;
  times ??= new Intl.DateTimeFormat("sv", { dateStyle: "short", timeStyle: "short", timeZone });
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
