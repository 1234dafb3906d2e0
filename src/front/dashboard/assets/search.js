// Full-text search over every session.

import { api, button, count, emptyState, fill, h, withQuery } from "./page.js";

/**
 * @typedef {[string, boolean][]} Pieces
 * @typedef {{anchor: string, node: string, role: string, agent: string, created_at: string, delegated_run?: string, pieces: Pieces}} Excerpt
 * @typedef {{session: string, title_pieces: Pieces, workspace: string, omitted_matches: number, excerpts: Excerpt[]}} Match
 * @typedef {{word: string, searched: string}} Correction
 */

/** @param {Pieces} pieces */
const marked = (pieces) => pieces.map(([text, matches]) => (matches ? h("mark", {}, text) : text));

/** @param {Match} match */
function result({ session, title_pieces, workspace, omitted_matches, excerpts }) {
  /** @param {Excerpt} excerpt */
  const hit = ({ anchor, node, role, agent, created_at, delegated_run, pieces }) => {
    const date = new Date(created_at).toLocaleDateString(undefined, { dateStyle: "medium" });
    return h(
      "a",
      { href: withQuery(`/sessions/${delegated_run ?? session}`, { node, anchor }), className: "excerpt" },
      h("small", {}, `${date} · ${agent}${delegated_run ? " sub-agent" : ""} · ${role.replace("_", " ")}`),
      ...marked(pieces),
    );
  };
  const place = workspace || "no folder";
  const about = omitted_matches ? `${place} · ${count(omitted_matches, "more match", "more matches")}` : place;
  const heading = h("h2", {}, h("a", { href: `/sessions/${session}` }, ...marked(title_pieces)));
  return h("section", { className: "result" }, heading, h("p", { className: "faint" }, about), ...excerpts.map(hit));
}

/** @param {{related: Match[], corrections?: Correction[]}} page */
function related({ related, corrections = [] }) {
  if (!related.length) return [];
  const guesses = corrections.map(({ word, searched }) => ` No session has “${word}”, so “${searched}” was searched for.`);
  return [h("h1", {}, "Related"), h("p", { className: "faint" }, "These have some of the words.", ...guesses), ...related.map(result)];
}

/** @param {import("./page.js").View} view */
export async function search({ root, signal, query }) {
  const q = query.get("q") ?? "";
  const help = h("p", {}, "Type words or a question. Titles, prompts, answers, tool calls and their output are searched, on every branch.");
  if (!q.trim()) return void fill(root, emptyState("Search all history", help));
  const sheet = h("div", { className: "sheet" });

  /** @param {number} offset */
  async function load(offset) {
    const page = await api(withQuery("/search", { q, offset: String(offset) }), { signal });
    if (!offset) fill(root, page.total_sessions || page.related.length ? sheet : emptyState("Nothing matches", help));
    if (!offset && page.total_sessions) sheet.append(h("h1", {}, count(page.total_sessions, "session")));
    const more = button("Show more", () => (more.remove(), load(page.next_offset)));
    sheet.append(...page.sessions.map(result), ...related(page), ...(page.next_offset ? [more] : []));
  }
  document.title = `${q} · raw`;
  await load(0);
}
