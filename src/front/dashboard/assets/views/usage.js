// What the models were asked, what that cost, and what the store takes.

/** @import { Child } from "../core/dom.js" */
/** @import { Stats, Total, Usage } from "../types.js" */
import { withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { bytes, cost, count, grouped, usd } from "../core/format.js";
import { remote } from "../core/remote.js";
import { param, setParams } from "../core/routes.js";
import { calendar, colour, columns } from "../parts/charts.js";
import { faint, fault, field, link, pages, select, sheet, showMore } from "../parts/common.js";
import { filterFields, filterQuery, filters } from "../parts/filters.js";

/** @type {Record<string, string>} */
const GROUPINGS = { model: "Model", source: "Agent", workspace: "Project" };
const FIGURES = ["Requests", "In", "Cached", "Written", "Out", "Cost"];
const CHOICES = ["workspace"];
const PAGE_DAYS = 31;

export function usage() {
  const by = Object.hasOwn(GROUPINGS, param("by")) ? param("by") : "model";
  const only = filters(CHOICES);
  /** @type {{data?: Usage, error?: Error}} */
  const { data, error } = remote(withQuery("/usage", { by, ...filterQuery(CHOICES) }), "usage");
  const nothing = Object.keys(only).length ? "No request matches." : "No model has been asked anything yet.";
  const content = sheet(
    "Usage",
    h("h1", {}, "Usage"),
    filterFields(CHOICES),
    fault(error?.message),
    data && (data.days.length ? report(data, by) : h("p", {}, nothing)),
    storage(),
  );
  return { title: "Usage", content };
}

/** In the order of `FIGURES`. A `+` says that some of it is not known. @param {Total} total */
function figures(total) {
  const { requests, unknown_requests } = total;
  const counts = [total.input_tokens, total.cached_tokens, total.cache_write_tokens, total.output_tokens];
  return [
    grouped(requests),
    ...counts.map((known) => (typeof known === "number" ? grouped(known) + (unknown_requests ? "+" : "") : "unknown")),
    cost(total) ?? "no price",
  ];
}

/** @param {Usage} usage @param {string} by */
function report({ total, groups, days, prices_as_of }, by) {
  const measure = param("measure") === "tokens" || !total.cost_usd ? "tokens" : "cost";
  /** @param {Total} each */
  const size = (each) =>
    (measure === "cost" ? each.cost_usd : (each.input_tokens ?? 0) + (each.output_tokens ?? 0)) ?? 0;
  const names = Object.keys(groups).sort((a, b) => size(groups[b]) - size(groups[a]));
  /** @param {string} name @param {string} value */
  const bound = (name, value) => ({
    value,
    onchange: (/** @type {{target: HTMLSelectElement}} */ { target }) => setParams({ [name]: target.value }),
  });
  const latest = days.toReversed().slice(0, pages() * PAGE_DAYS);
  return [
    h(
      "dl",
      { class: "totals" },
      figures(total).map((figure, index) => h("div", {}, h("dt", {}, FIGURES[index]), h("dd", {}, figure))),
    ),
    faint(
      `In includes the cache's reads and writes. List prices of ${prices_as_of}.`,
      total.unknown_requests > 0 &&
        ` + means at least: the counts of ${count(total.unknown_requests, "request")} are missing or incomplete.`,
      total.underpriced_requests > 0 &&
        ` ${count(total.underpriced_requests, "request")} may have cost more, for cache writes, a long prompt or a faster service.`,
      total.unpriced_models.length > 0 && ` These have no price: ${total.unpriced_models.join(", ")}.`,
      ["branch", "tool", "file"].some(param) && " Each session that matches counts whole.",
    ),
    h("h2", {}, "Over time"),
    h(
      "div",
      { class: "row" },
      Boolean(total.cost_usd) &&
        field(
          "Show",
          select(bound("measure", measure), [
            ["cost", "Cost"],
            ["tokens", "Tokens"],
          ]),
        ),
      field("Group by", select(bound("by", by), Object.entries(GROUPINGS))),
    ),
    columns(days, names, measure, measure === "cost" ? usd : (tokens) => count(tokens, "token")),
    table(
      GROUPINGS[by],
      names.map((name, rank) => [name, [h("i", { style: colour(rank) }), name || "no folder"], groups[name]]),
    ),
    h("h2", {}, "Activity"),
    calendar(days, filters(CHOICES)),
    table(
      "Day",
      latest.map(({ date, total }) => [date, date, total]),
    ),
    latest.length < days.length && showMore("Earlier days"),
  ];
}

/** @param {string} subject @param {[key: string, name: Child, total: Total][]} rows */
function table(subject, rows) {
  const head = h(
    "tr",
    {},
    [subject, ...FIGURES].map((name) => h("th", { scope: "col" }, name)),
  );
  const body = rows.map(([key, name, total]) =>
    h(
      "tr",
      { key },
      h("th", { scope: "row" }, name),
      figures(total).map((figure, index) => h("td", { "data-name": FIGURES[index] }, figure)),
    ),
  );
  return h("table", { class: "figures" }, h("thead", {}, head), h("tbody", {}, body));
}

function storage() {
  /** @type {Stats | undefined} */
  const stats = remote("/stats").data;
  if (!stats) return null;
  const { sessions, path, retention_days, database_bytes, payload_bytes, wal_bytes, largest } = stats;
  const kept =
    retention_days === "never"
      ? "for ever"
      : `for ${count(retention_days, "day")} after their last message, unless pinned`;
  const rows = largest.map(({ id, title, bytes: size }) =>
    h("li", { key: id }, link(`/sessions/${id}`, h("span", {}, title), h("small", {}, bytes(size)))),
  );
  return [
    h("h2", {}, "Storage"),
    h("p", {}, `Database ${bytes(database_bytes)}, payloads ${bytes(payload_bytes)}, WAL ${bytes(wal_bytes)}.`),
    faint(`${count(sessions, "session")} in ${path}, kept ${kept}.`),
    rows.length > 0 && [h("h3", {}, "Largest sessions"), h("ul", { class: "rows" }, rows)],
  ];
}
