// The files that a session changed, its commits and its attachments.

/** @import { ChangedFiles, Details } from "../types.js" */
import { withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, dotted, localTime } from "../core/format.js";
import { remote } from "../core/remote.js";
import { faint, fault, link, sheet } from "../parts/common.js";
import { commitList, filePage } from "../parts/made.js";

/** @param {string} id @param {Details | undefined} details */
export function changes(id, details) {
  /** @type {{data?: ChangedFiles, error?: Error}} */
  const { data, error } = remote(`/sessions/${id}/files`);
  if (!data || !details) return sheet("Changes", fault(error?.message));
  const { session, attachments } = details;
  const files = data.files.map(({ path, changes, last_changed_at }) => {
    const href = filePage(path, session.workspace);
    return h(
      "li",
      { key: path },
      link(href, h("span", {}, path), h("small", {}, dotted(count(changes, "change"), localTime(last_changed_at)))),
    );
  });
  const attached = attachments.map((attachment) =>
    h(
      "li",
      { key: attachment },
      h("a", { href: withQuery(`/api/sessions/${id}/content`, { attachment }), target: "_blank" }, attachment),
    ),
  );
  const made = commitList(data, session.workspace);
  return sheet(
    "Changes",
    faint(`It changed ${files.length ? count(files.length, "file") : "no file"}.`),
    h("ul", { class: "rows" }, files),
    made && [h("h2", {}, "Commits and pull requests"), made],
    attached.length > 0 && [h("h2", {}, "Attachments"), h("ul", { class: "rows" }, attached)],
  );
}
