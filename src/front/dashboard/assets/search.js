// Full-text search over every session.

import { api, button, count, emptyState, fill, h, withQuery } from "./page.js";

/**
 * @typedef {{anchor: string, node: string, role: string, pieces: [string, boolean][]}} Excerpt
 * @typedef {{session: string, title: string, workspace: string, omitted_matches: number, excerpts: Excerpt[]}} Match
 */

/** @param {Match} match */
function result({ session, title, workspace, omitted_matches, excerpts }) {
  /** @param {Excerpt} excerpt */
  const hit = ({ anchor, node, role, pieces }) =>
    h(
      "a",
      { href: withQuery(`/sessions/${session}`, { node, anchor }), className: "excerpt" },
      h("small", {}, role.replace("_", " ")),
      ...pieces.map(([text, matches]) => (matches ? h("mark", {}, text) : text)),
    );
  const about = omitted_matches ? `${workspace} · ${count(omitted_matches, "more match", "more matches")}` : workspace;
  return h("section", { className: "result" }, h("h2", {}, h("a", { href: `/sessions/${session}` }, title)), h("p", { className: "faint" }, about), ...excerpts.map(hit));
}

/** @param {import("./page.js").View} view */
export async function search({ root, signal, query }) {
  const q = query.get("q") ?? "";
  const help = h("p", {}, "Words are literal, and must all be in one message. Prompts, answers, tool calls and their output are searched, on every branch.");
  if (!q.trim()) return void fill(root, emptyState("Search all history", help));
  const sheet = h("div", { className: "sheet" });

  /** @param {number} offset */
  async function load(offset) {
    const page = await api(withQuery("/search", { q, offset: String(offset) }), { signal });
    if (!offset) fill(root, page.total_sessions ? fill(sheet, h("h1", {}, count(page.total_sessions, "session"))) : emptyState("Nothing matches", help));
    const more = button("Show more", () => (more.remove(), load(page.next_offset)));
    sheet.append(...page.sessions.map(result), ...(page.next_offset ? [more] : []));
  }
  document.title = `${q} · raw`;
  await load(0);
}
