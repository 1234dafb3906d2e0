// The sessions behind a commit, a range of commits or a pull request.

/** @import { CommitBlame, Share } from "../types.js" */
import { withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, dotted, grouped, usd } from "../core/format.js";
import { remote } from "../core/remote.js";
import { navigate, param } from "../core/routes.js";
import { faint, fault, field, form, link, sheet } from "../parts/common.js";
import { project } from "../parts/filters.js";
import { reasons } from "../parts/reasons.js";

/** @type {Record<string, string>} */
const EVIDENCE = {
  hash: "made the commit",
  message: "its message matches",
  note: "named in a note",
  edits: "its edits match",
  pull_request: "opened the pull request",
  guess: "a guess",
};

export function commit() {
  const name = param("name");
  /** @type {{data?: CommitBlame, error?: Error}} */
  const { data, error } = name ? remote(withQuery("/commit", { name, project: project() })) : {};
  const box = h("input", {
    name: "name",
    value: name,
    required: true,
    placeholder: "HEAD, 1a2b3c4, main..topic or #128",
    spellcheck: "false",
  });
  const content = sheet(
    "A commit's sessions",
    h("h1", {}, "The sessions behind a commit"),
    form(
      (fields) => navigate(withQuery("/commit", { name: fields.name.trim(), project: param("project") })),
      { class: "row" },
      field("Commit, range or pull request", box),
      h("button", {}, "Show"),
    ),
    error && [fault(error.message), link(withQuery("/search", { q: name }), `Search for ${name}`)],
    data && report(data),
  );
  return { title: name || "Commits", content };
}

/** @param {CommitBlame} blame */
function report({ repository, commits, sessions, related = [], added_lines, agent_lines, guessed_lines }) {
  /** @param {Share} share */
  const row = (share) =>
    reasons(share, [
      count(share.lines, "line"),
      share.cost_usd !== null && usd(share.cost_usd),
      EVIDENCE[share.evidence],
    ]);
  const [only] = commits;
  return [
    h("h2", {}, commits.length === 1 ? `${only.hash.slice(0, 7)} ${only.subject}` : count(commits.length, "commit")),
    faint(
      dotted(
        repository,
        `agents wrote ${grouped(agent_lines)} of ${count(added_lines, "added line")}`,
        guessed_lines > 0 && `${grouped(guessed_lines)} of them by a guess`,
      ),
    ),
    sessions.length ? sessions.map(row) : h("p", {}, "No session is known to have made it."),
    related.length > 0 && [
      h("p", { class: "apart" }, "It changes lines that these other sessions had just written."),
      related.map(row),
    ],
  ];
}
