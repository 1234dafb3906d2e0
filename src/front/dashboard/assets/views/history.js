// The first page: what was done, by day and repository, below how much was done and what that cost.

/** @import { Log, LogEntry, Usage } from "../types.js" */
import { withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { cost, count, dotted, folderName, grouped, usd } from "../core/format.js";
import { remote } from "../core/remote.js";
import { state } from "../core/state.js";
import { calendar, columns } from "../parts/charts.js";
import { faint, fault, link, pages, sheet, showMore } from "../parts/common.js";
import { filterFields, filterQuery, filters } from "../parts/filters.js";
import { commitList, filePage } from "../parts/made.js";
import { invitesImport } from "../parts/sidebar.js";
import { importPanel } from "./import.js";

const CHOICES = ["workspace"];
const FILES = 5;
const COMMITS = 5;
const WEEKDAYS = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

export function home() {
  const only = { workspace: state.sidebar.workspace, ...filterQuery(CHOICES) };
  /** @type {{data?: Log, error?: Error}} */
  const { data: log, error } = remote(withQuery("/log", { ...only, pages: pages() }), "log");
  /** @type {{data?: Usage, error?: Error}} */
  const { data: usage, error: usageError } = remote(withQuery("/usage", { by: "source", ...only }), "summary");
  if (invitesImport()) {
    const start = h("p", {}, "Or ", link("/new", "start a session"), " here.");
    return { title: "", content: sheet("History", h("h1", {}, "Bring in your history"), importPanel(), start) };
  }
  const days = [...Map.groupBy(log?.entries ?? [], (entry) => entry.date)];
  const content = sheet(
    "History",
    h(
      "div",
      { class: "titled" },
      h("h1", {}, "History"),
      h("a", { class: "to-list", href: "/sessions" }, "All sessions"),
    ),
    filterFields(CHOICES),
    fault((error ?? usageError)?.message),
    // The log would jump if the summary came in above it later.
    (usage || usageError) && [
      usage && usage.days.length > 0 && summary(usage),
      days.map(day),
      log?.entries.length === 0 && h("p", {}, "Nothing was done that matches."),
      log?.has_earlier && showMore("Earlier days"),
    ],
  );
  return { title: "", content };
}

/** @param {Usage} usage */
function summary({ total, groups, days }) {
  const measure = total.cost_usd ? "cost" : "tokens";
  const figures = {
    Cost: cost(total) ?? "no price",
    Requests: grouped(total.requests),
    "Active days": grouped(days.length),
  };
  return [
    h(
      "dl",
      { class: "totals brief" },
      Object.entries(figures).map(([name, figure]) => h("div", {}, h("dt", {}, name), h("dd", {}, figure))),
    ),
    days.length > 1 &&
      h(
        "div",
        { class: "activity" },
        h("h2", { class: "unseen" }, "Activity"),
        h(
          "div",
          {},
          columns(days, Object.keys(groups), measure, measure === "cost" ? usd : (tokens) => count(tokens, "token")),
        ),
        calendar(days, filters(CHOICES), 1),
      ),
  ];
}

/** @param {[date: string, entries: LogEntry[]]} day */
function day([date, entries]) {
  const spent = entries.reduce((sum, { usage }) => sum + (usage.cost_usd ?? 0), 0);
  const atLeast = entries.some(({ usage }) => usage.requests && (cost(usage) ?? "+").endsWith("+")) ? "+" : "";
  const repositories = [...Map.groupBy(entries, (entry) => entry.repository)];
  return h(
    "div",
    { key: date, class: "day" },
    h(
      "h2",
      {},
      h("span", {}, `${WEEKDAYS[new Date(date).getUTCDay()]} ${date}`),
      spent > 0 && h("small", {}, usd(spent) + atLeast),
    ),
    repositories.map(([path, own]) => [h("h3", { title: path }, folderName(path)), own.map(entry)]),
  );
}

/** @param {LogEntry} entry */
function entry({ session, anchor, title, request, outcome, files, commits, worktree, repository, ...more }) {
  // A title is often only the start of the request.
  const isTitle = request.startsWith(title.replace(/…$/, ""));
  const whose = more.owner ? `${more.owner}'s ${more.source}` : more.source;
  const links = files
    .slice(0, FILES)
    .map((path) => h("a", { href: filePage(path, worktree), title: path }, path.split("/").at(-1)));
  return h(
    "div",
    { key: session, class: "entry" },
    h("h4", {}, link(withQuery(`/sessions/${session}`, { anchor }), isTitle ? request : title)),
    faint(dotted(whose, more.branches.join(", "), more.turns > 0 && count(more.turns, "turn"), cost(more.usage))),
    !isTitle && request && h("p", { class: "said" }, h("b", {}, "Asked "), request),
    outcome && h("p", { class: "said" }, h("b", {}, "Outcome "), outcome),
    files.length > 0 &&
      h(
        "p",
        { class: "files" },
        links,
        files.length > FILES && link(`/sessions/${session}/files`, `${grouped(files.length - FILES)} more`),
      ),
    commitList({ commits: commits.slice(-COMMITS), pull_requests: more.pull_requests }, repository),
    commits.length > COMMITS &&
      faint(link(`/sessions/${session}/files`, count(commits.length - COMMITS, "earlier commit"))),
  );
}
