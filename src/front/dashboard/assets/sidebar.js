// The sessions, by workspace, latest first.

import { age, api, button, byId, emptyState, expiry, fill, h, poll, withQuery } from "./page.js";

/** @typedef {import("./page.js").Session} Session */

const NEVER = new AbortController().signal;

export function sidebar() {
  const filter = h("input", { type: "search", placeholder: "Filter by title or prompt", ariaLabel: "Filter the sessions" });
  const workspace = h("select", { ariaLabel: "Workspace" });
  const list = h("div", { className: "list" });
  fill(byId("sidebar"), h("div", { className: "filters" }, workspace, filter), list);
  let [pages, drawn, known] = [1, "", ""];

  const refresh = poll(NEVER, async () => {
    /** @type {Session[]} */
    const sessions = [];
    let before = null;
    for (let page = 0; page < pages && (page === 0 || before); page++) {
      const reply = await api(withQuery("/sessions", { workspace: workspace.value, filter: filter.value, before }));
      sessions.push(...reply.sessions);
      before = reply.next_cursor;
    }
    // Drawing again would take the keyboard's place away, so it is done only for a change.
    const state = JSON.stringify([sessions.map((each) => [each.id, each.title, each.workspace, facts(each)]), filter.value]);
    if (state !== drawn) {
      drawn = state;
      const more = before && button("Show older", () => (pages++, refresh()));
      fill(list, ...groups(sessions), more, !sessions.length && nothing(filter.value));
      markCurrent();
      await listWorkspaces();
    }
    return 3000;
  });

  async function listWorkspaces() {
    /** @type {{path: string, sessions: number}[]} */
    const workspaces = (await api("/workspaces")).workspaces;
    if (known === (known = JSON.stringify(workspaces))) return;
    const folders = workspaces.filter(({ path }) => path);
    const options = folders.map(({ path, sessions }) => new Option(`${path} (${sessions})`, path, false, path === workspace.value));
    fill(workspace, new Option("All workspaces", ""), ...options);
  }

  filter.oninput = workspace.onchange = () => ((pages = 1), refresh());
  addEventListener("sessions-changed", refresh);
  list.onkeydown = (event) => {
    const links = [...list.querySelectorAll("a")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    links[links.findIndex((link) => link === document.activeElement) + step]?.focus();
  };
}

export function markCurrent() {
  for (const link of byId("sidebar").querySelectorAll("a")) {
    link.ariaCurrent = location.pathname.startsWith(link.pathname) ? "page" : null;
  }
}

/** @param {Session} session */
function facts(session) {
  return [session.busy ? "● running" : age(session.last_activity_at), session.source, expiry(session)].filter(Boolean).join(" · ");
}

/** @param {Session[]} sessions */
function groups(sessions) {
  /** @param {Session} session */
  const row = (session) => h("a", { href: `/sessions/${session.id}` }, h("span", {}, session.title), h("small", {}, facts(session)));
  return [...Map.groupBy(sessions, (session) => session.workspace)].map(([path, own]) =>
    h("section", {}, h("h2", { title: path }, path.split("/").slice(-2).join("/") || "no folder"), ...own.map(row)),
  );
}

/** @param {string} filter */
function nothing(filter) {
  if (filter) return emptyState("Nothing matches", h("a", { href: withQuery("/search", { q: filter }) }, "Search inside the sessions"));
  return emptyState("No sessions yet", h("p", {}, "Start one, or bring in your other agents' history:"), h("code", {}, "raw sessions import"));
}
