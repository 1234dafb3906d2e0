// Usage over time: stacked columns, and a calendar.

/** @import { Day } from "../types.js" */
import { withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { step } from "./sidebar.js";

/** The groups past these share one colour. */
const COLOURS = 7;
const MAX_COLUMNS = 120;
const DAY_MS = 864e5;
const MONTHS = "January February March April May June July August September October November December".split(" ");

/** @param {number} rank */
export function colour(rank) {
  return { "--colour": `var(--series-${Math.min(rank, COLOURS)})` };
}

/**
 * A column for every day if they fit, or else for each day that has requests, or else for each month.
 * @param {Day[]} days
 * @returns {[periods: [string, Day[]][], caption: string]}
 */
function periodsOf(days) {
  const first = Date.parse(days[0].date);
  const byDate = Map.groupBy(days, (day) => day.date);
  const length = (Date.parse(days[days.length - 1].date) - first) / DAY_MS + 1;
  if (length <= MAX_COLUMNS) {
    const dates = Array.from({ length }, (_, index) => new Date(first + index * DAY_MS).toISOString().slice(0, 10));
    return [dates.map((date) => [date, byDate.get(date) ?? []]), "by day"];
  }
  if (days.length <= MAX_COLUMNS) return [[...byDate], "by day with requests"];
  return [[...Map.groupBy(days, (day) => day.date.slice(0, 7))], "by month with requests"];
}

/**
 * @param {Day[]} days
 * @param {string[]} names of the groups, largest first
 * @param {"cost" | "tokens"} measure
 * @param {(amount: number) => string} written
 */
export function columns(days, names, measure, written) {
  const [periods, caption] = periodsOf(days);
  const ranks = new Map(names.map((name, rank) => [name, Math.min(rank, COLOURS)]));
  const stacks = periods.map(([label, own]) => {
    const parts = new Array(COLOURS + 1).fill(0);
    for (const [name, share] of own.flatMap((day) => Object.entries(day.shares)))
      parts[ranks.get(name) ?? COLOURS] += share[measure];
    const isLow = own.some((day) => Object.values(day.shares).some((share) => share.low[measure]));
    return { label, parts, isLow, sum: parts.reduce((sum, part) => sum + part) };
  });
  const most = Math.max(...stacks.map((stack) => stack.sum));
  /** @param {typeof stacks[number]} stack */
  const column = ({ label, parts, isLow, sum }) => {
    const pieces = parts.map(
      (part, rank) => part > 0 && h("i", { style: { ...colour(rank), "--share": part / most } }),
    );
    return h("span", { key: label, title: `${label}: ${isLow ? "at least " : ""}${written(sum)}` }, pieces);
  };
  const axis = [periods[0][0], `${caption}, at most ${written(most)}`, periods[periods.length - 1][0]];
  return [
    h(
      "div",
      {
        class: "columns",
        role: "img",
        "aria-label": `A chart of ${measure} ${caption}. The usage page has its figures.`,
      },
      stacks.map(column),
    ),
    h(
      "p",
      { class: "axis faint" },
      axis.map((text) => h("span", {}, text)),
    ),
  ];
}

/**
 * The months that have requests, newest first. A day leads to its history.
 * @param {Day[]} days
 * @param {Record<string, string>} only the filters, which go along
 */
export function calendar(days, only, monthsShown = Infinity) {
  const most = Math.max(...days.map((day) => day.total.requests));
  const months = [...Map.groupBy(days, (day) => day.date.slice(0, 7))].reverse().slice(0, monthsShown);
  /** @param {[string, Day[]]} month */
  const grid = ([month, own]) => {
    const first = new Date(`${month}-01`);
    const name = `${MONTHS[first.getUTCMonth()]} ${first.getUTCFullYear()}`;
    const length = new Date(Date.UTC(first.getUTCFullYear(), first.getUTCMonth() + 1, 0)).getUTCDate();
    const cells = Array.from({ length }, (_, index) => {
      const day = own.find(({ date }) => Number(date.slice(8)) === index + 1);
      const place = { "grid-column": ((first.getUTCDay() + 6 + index) % 7) + 1 };
      if (!day) return h("span", { style: place, "aria-hidden": "true" }, String(index + 1));
      const { date, total } = day;
      const isStop = day === months[0][1][0];
      const title = `${index + 1} ${name}: ${count(total.requests, "request")}`;
      const href = withQuery("/", { ...only, since: date, until: date });
      const style = { ...place, "--share": Math.sqrt(total.requests / most) };
      return h("a", { href, title, "aria-label": title, style, tabindex: isStop ? 0 : -1 }, String(index + 1));
    });
    return h("div", { key: month }, h("h3", {}, name), h("div", {}, cells));
  };
  return h("div", { class: "calendar", onkeydown: step }, months.map(grid));
}
