// Search over every session. With filters alone, it lists the sessions that pass them.

/** @import { Child } from "../core/dom.js" */
/** @import { Excerpt, Match, SearchPage, SessionPage } from "../types.js" */
import { withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, dotted, localTime } from "../core/format.js";
import { remote } from "../core/remote.js";
import { param } from "../core/routes.js";
import { state, update } from "../core/state.js";
import {
  button,
  emptyState,
  faint,
  fault,
  link,
  marked,
  markedWords,
  pages,
  sheet,
  showMore,
  tabs,
} from "../parts/common.js";
import { filterFields, filterQuery, filters } from "../parts/filters.js";
import { facts, step } from "../parts/sidebar.js";
import { grep } from "./grep.js";

const CHOICES = ["workspace", "role"];
const PAGE_MATCHES = 10;
const PAGE_SESSIONS = 60;
const PAGE_EXCERPTS = 50;
const MAX_EXCERPTS = 1000;
const HELP =
  "Type words, a question or a “quoted phrase”. Titles, prompts, answers, tool calls and their output are searched, on every branch.";

export function search() {
  if (param("mode") === "grep") return grep(CHOICES, modes());
  const q = param("q");
  const only = filters(CHOICES);
  const { visit } = state;
  const expand = [...visit.expanded].map((each) => each.join(":")).join(",");
  const typing = q === state.unfinishedQuery;
  const path = q.trim()
    ? withQuery("/search", { q, typing, ...filterQuery(CHOICES), limit: pages() * PAGE_MATCHES, expand })
    : Object.keys(only).length > 0 &&
      withQuery("/sessions", { ...filterQuery(CHOICES), limit: pages() * PAGE_SESSIONS });
  const { data, error } = path ? remote(path, q.trim() ? "search" : "listed") : {};
  const [heading, body] = data ? (q.trim() ? matches : listed)(data) : ["Search all history", !path && faint(HELP)];
  const isCurrent = path && remote(path).data;
  /** @param {HTMLElement} results */
  const after = (results) => {
    if (visit.focus !== "results" || !isCurrent) return;
    visit.focus = undefined;
    results.querySelector("a")?.focus();
  };
  const results = h("div", { onkeydown: step, after }, fault(error?.message), body);
  return {
    title: q || "Search",
    content: sheet("Results", h("h1", {}, heading), modes(), filterFields(CHOICES), results),
  };
}

function modes() {
  return tabs("Ways to search", "mode", { "": "Words", grep: "Pattern" });
}

/** @param {SearchPage} data @returns {[heading: string, body: Child]} */
function matches(data) {
  const { total_sessions, sessions, corrections = [], meaning_warning, next_offset } = data;
  const guesses = corrections.map(
    ({ word, searched }) => `No session has “${word}”, so “${searched}” was searched for. `,
  );
  const body = [
    guesses.length > 0 && faint(guesses),
    meaning_warning && faint(`Search by meaning: ${meaning_warning}.`),
    !total_sessions && emptyState("Nothing matches", h("p", {}, HELP)),
    sessions.map(result),
    next_offset !== null && showMore("Show more"),
  ];
  return [count(total_sessions, "session"), body];
}

/** @param {SessionPage} data @returns {[heading: string, body: Child]} */
function listed(data) {
  const rows = data.sessions.map((session) =>
    h(
      "li",
      { key: session.id },
      link(
        `/sessions/${session.id}`,
        h("span", {}, session.title),
        h("small", {}, dotted(session.workspace, facts(session))),
      ),
    ),
  );
  const heading = count(rows.length, "session");
  return [
    data.next_cursor ? `The latest ${heading}` : heading,
    [h("ul", { class: "rows result" }, rows), data.next_cursor && showMore("Show older")],
  ];
}

/** @param {Match} found */
function result({ session, title_pieces, workspace, match, copies = [], omitted_matches, excerpts }) {
  /** @param {Excerpt} excerpt */
  const hit = ({ anchor, start, role, agent, branch, created_at, delegated_run, pieces }) => {
    const mark = markedWords(pieces);
    const href = withQuery(`/sessions/${delegated_run ?? session}`, { anchor, start, mark });
    const speaker = delegated_run ? `${agent} sub-agent` : agent;
    const about = dotted(localTime(created_at), speaker, branch, role.replace("_", " "));
    return h("a", { key: href, href, class: "excerpt" }, h("small", {}, about), marked(pieces));
  };
  const more = count(omitted_matches, "more match", "more matches");
  /** The button may go, so the focus moves to where the new excerpts follow. @param {MouseEvent} event */
  const expand = ({ target }) => {
    /** @type {HTMLElement} */ (/** @type {HTMLElement} */ (target).previousElementSibling).focus({
      preventScroll: true,
    });
    update(() => state.visit.expanded.set(session, excerpts.length + PAGE_EXCERPTS));
  };
  return h(
    "div",
    { key: session, class: "result" },
    h(
      "h2",
      {},
      link(
        withQuery(`/sessions/${session}`, { anchor: excerpts.find((each) => !each.delegated_run)?.anchor }),
        marked(title_pieces),
      ),
    ),
    faint(
      dotted(
        workspace || "no folder",
        match === "some" && "partial match",
        copies.length > 0 && `also in ${count(copies.length, "fork")}`,
      ),
    ),
    excerpts.map(hit),
    omitted_matches > 0 &&
      (excerpts.length < MAX_EXCERPTS
        ? button(more, expand, { class: "more" })
        : faint(`${more}. Add a word to narrow them.`)),
  );
}
