// The files that a session changed, and the changes to one file with the prompts that led to them.

/** @import { Blame, ChangedFiles, Details, FileChange } from "../types.js" */
import { withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, dotted, localTime } from "../core/format.js";
import { remote } from "../core/remote.js";
import { navigate, param } from "../core/routes.js";
import { faint, fault, field, form, link, sheet } from "../parts/common.js";
import { drawnItem } from "../parts/item.js";

/** @param {string} id @param {Details | undefined} details */
export function changedFiles(id, details) {
  /** @type {{data?: ChangedFiles, error?: Error}} */
  const { data, error } = remote(`/sessions/${id}/files`);
  if (!data || !details) return sheet("Changes", fault(error?.message));
  const { session, attachments } = details;
  const files = data.files.map(({ path, changes, last_changed_at }) => {
    const href = withQuery("/file", {
      path: path.startsWith("/") || !session.workspace ? path : `${session.workspace}/${path}`,
    });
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
  return sheet(
    "Changes",
    faint(`It changed ${files.length ? count(files.length, "file") : "no file"}.`),
    h("ul", { class: "rows" }, files),
    attached.length > 0 && [h("h2", {}, "Attachments"), h("ul", { class: "rows" }, attached)],
  );
}

export function fileChanges() {
  const path = param("path");
  /** @type {{data?: Blame, error?: Error}} */
  const { data, error } = path ? remote(withQuery("/blame", { path, offset: param("offset") })) : {};
  const box = h("input", {
    name: "path",
    value: path,
    required: true,
    placeholder: "src/main.rs, or src/main.rs:42",
    spellcheck: "false",
  });
  const nothing =
    data?.line === null ? `No agent has changed ${data.path}.` : "No agent is known to have written that.";
  const content = sheet(
    "A file's changes",
    h("h1", {}, "Who changed a file, and why"),
    form(
      (fields) => navigate(withQuery("/file", fields)),
      { class: "row" },
      field("File, and a line if you like", box),
      h("button", {}, "Show"),
    ),
    fault(error?.message),
    typeof data?.line === "string" && h("pre", { class: "output" }, data.line),
    data && (data.changes.length ? data.changes.map(change) : h("p", {}, nothing)),
    Boolean(data?.next_offset) &&
      h("p", {}, link(withQuery("/file", { path, offset: data?.next_offset }), "Older changes")),
  );
  return { title: path.split("/").at(-1) || "Files", content };
}

/** @param {FileChange} change */
function change({ session, delegated_run, title, anchor, created_at, source, prompt, has_result, call, ...more }) {
  const holder = delegated_run ?? session;
  return h(
    "div",
    { key: `${holder} ${anchor}`, class: "result change" },
    h("h2", {}, link(withQuery(`/sessions/${holder}`, { anchor }), title)),
    faint(
      dotted(
        localTime(created_at),
        delegated_run ? `${source} sub-agent` : source,
        !has_result && "no result, so it may not have run",
        more.commit && `commit ${more.commit.slice(0, 7)}`,
        more.evidence === "guess" && "a guess",
      ),
    ),
    prompt && h("blockquote", {}, prompt),
    more.go_ahead && faint(`Then: ${more.go_ahead}`),
    more.reason && faint(`Agent: ${more.reason}`),
    drawnItem(holder, call, { isOpen: true }),
  );
}
