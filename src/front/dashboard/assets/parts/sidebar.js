// The sessions, by workspace, latest first.

/** @import { Session, SessionPage, Workspaces } from "../types.js" */
import { withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { age, dotted, expiry, folderName } from "../core/format.js";
import { remote } from "../core/remote.js";
import { state, update } from "../core/state.js";
import { button, emptyState, fault, link, select } from "./common.js";

const PAGE_SESSIONS = 60;

/** @returns {Workspaces | undefined} */
export function workspaces() {
  return remote("/workspaces").data;
}

export function folders() {
  return (workspaces()?.workspaces ?? []).map(({ path }) => path).filter(Boolean);
}

/** With an empty store, and until the import that filled it has been seen to its end. */
export function invitesImport() {
  const { imported, isImporting } = state.visit;
  return workspaces()?.workspaces.length === 0 || Boolean(imported || isImporting);
}

/** A choice among the folders. @param {string} chosen @returns {[value: string, label: string][]} */
export function folderOptions(chosen) {
  return [...new Set(["", ...folders(), chosen])].map((path) => [path, path || "All workspaces"]);
}

export function sidebar() {
  const { workspace, filter, pages } = state.sidebar;
  /** @type {{data?: SessionPage, error?: Error}} */
  const { data, error } = remote(
    withQuery("/sessions", { workspace, filter, limit: pages * PAGE_SESSIONS }),
    "sidebar",
  );
  /** @param {"workspace" | "filter"} name */
  const narrow = (name) => (/** @type {{target: HTMLInputElement}} */ event) =>
    update(() => Object.assign(state.sidebar, { [name]: event.target.value, pages: 1 }));
  const box = { type: "search", placeholder: "Filter by title or prompt", "aria-label": "Filter the sessions" };
  return h(
    "nav",
    { class: "sidebar", "aria-label": "Sessions" },
    h(
      "div",
      { class: "narrowing" },
      select(
        { "aria-label": "Show the sessions of", value: workspace, onchange: narrow("workspace") },
        folderOptions(workspace),
      ),
      h("input", { ...box, value: filter, oninput: narrow("filter") }),
    ),
    h(
      "div",
      { class: "list", onkeydown: step },
      fault(error?.message),
      groups(data?.sessions ?? []),
      data?.next_cursor && button("Show older", () => update(() => state.sidebar.pages++), { class: "more" }),
      data?.sessions.length === 0 && nothing(filter),
    ),
    h("p", { class: "foot" }, link("/import", "Import history")),
  );
}

/** @param {Session} session */
export function facts(session) {
  const { turns, held } = state.live;
  const activity = turns[session.id]?.approval
    ? "● waiting for you"
    : held[session.id]?.is_here
      ? "● running"
      : held[session.id]
        ? "● open elsewhere"
        : age(session.last_activity_at);
  return dotted(activity, session.source, session.owner && `from ${session.owner}`, expiry(session));
}

/** @param {Session[]} sessions */
function groups(sessions) {
  const isOpen = (/** @type {Session} */ { id }) => state.url.pathname.startsWith(`/sessions/${id}`);
  // The list is one stop for Tab, and the arrows move within it.
  const stop = sessions.find(isOpen) ?? sessions[0];
  /** @param {Session} session */
  const row = (session) => {
    const props = { key: session.id, href: `/sessions/${session.id}`, tabindex: session === stop ? 0 : -1 };
    return h(
      "a",
      { ...props, "aria-current": isOpen(session) && "page" },
      h("span", {}, session.title),
      h("small", {}, facts(session)),
    );
  };
  return [...Map.groupBy(sessions, (session) => session.workspace)].map(([path, own]) =>
    h("div", { key: path, class: "group" }, h("h2", { title: path }, folderName(path)), own.map(row)),
  );
}

/** Moves among a list's links with the arrow keys. @param {KeyboardEvent} event */
export function step(event) {
  const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const links = [.../** @type {Element} */ (event.currentTarget).querySelectorAll("a")];
  const from = links.findIndex((each) => each === event.target);
  if (!by || from < 0) return;
  event.preventDefault();
  links[from + by]?.focus();
}

/** @param {string} filter */
function nothing(filter) {
  if (!filter) return emptyState("No sessions yet");
  return emptyState("Nothing matches", link(withQuery("/search", { q: filter }), "Search inside the sessions"));
}
