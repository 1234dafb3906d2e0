// The lines that match a regular expression.

/** @import { Child } from "../core/dom.js" */
/** @import { Grep } from "../types.js" */
import { withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, dotted, folderName } from "../core/format.js";
import { remote } from "../core/remote.js";
import { param } from "../core/routes.js";
import { state } from "../core/state.js";
import { faint, fault, link, marked, markedWords, pages, sheet, showMore } from "../parts/common.js";
import { filterFields, filterQuery } from "../parts/filters.js";
import { facts, step } from "../parts/sidebar.js";

const PAGE_LINES = 100;
const HELP = "Type a regular expression, and press Enter. Case is ignored unless it has a capital.";

/** @param {string[]} choices @param {Child} modes */
export function grep(choices, modes) {
  const q = param("q");
  // A grep reads all history, so it is not run for every key.
  const isAsked = q.trim() && q !== state.unfinishedQuery;
  /** @type {{data?: Grep, error?: Error}} */
  const { data, error } = isAsked
    ? remote(withQuery("/grep", { q, ...filterQuery(choices), limit: pages() * PAGE_LINES }), `grep ${q}`)
    : {};
  const lines = count(data?.sessions.flatMap((found) => found.lines).length ?? 0, "line");
  const content = sheet(
    "Results",
    h("h1", {}, !data ? "Find a pattern" : data.has_more ? `The first ${lines}` : lines),
    modes,
    filterFields(choices),
    !isAsked && faint(HELP),
    fault(error?.message),
    h("div", { onkeydown: step }, data?.sessions.map(result)),
    data?.has_more && showMore("Show more"),
  );
  return { title: q || "Search", content };
}

/** @param {Grep["sessions"][number]} found */
function result({ session, lines }) {
  const rows = lines.map(({ anchor, delegated_run, role, line, pieces }) => {
    const href = withQuery(`/sessions/${delegated_run ?? session.id}`, { anchor, mark: markedWords(pieces) });
    const about = h("small", {}, `${role.replace("_", " ")}, line ${line}`);
    return h("a", { key: `${href} ${line}`, href, class: "excerpt" }, about, h("code", {}, marked(pieces)));
  });
  return h(
    "div",
    { key: session.id, class: "result" },
    h("h2", {}, link(`/sessions/${session.id}`, session.title)),
    faint(dotted(folderName(session.workspace), facts(session))),
    rows,
  );
}
