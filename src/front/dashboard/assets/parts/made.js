// Links to what a session made: its files, commits and pull requests.

/** @import { PullRequest, SessionCommit } from "../types.js" */
import { withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { link } from "./common.js";

/** @param {string} path @param {string} folder what it is relative to, if it is */
export function filePage(path, folder) {
  // The session may be from Windows, where a path starts with a drive or a backslash.
  const isAbsolute = /^([a-z]:)?[\\/]/i.test(path);
  return withQuery("/file", { path: isAbsolute || !folder ? path : `${folder}/${path}` });
}

/** @param {{commits: SessionCommit[], pull_requests: PullRequest[]}} made @param {string} project */
export function commitList({ commits, pull_requests }, project) {
  /** @param {string} name */
  const code = (name) => link(withQuery("/commit", { name, project }), h("code", {}, name));
  const rows = [
    ...commits.map(({ hash, subject }) => h("li", {}, hash ? code(hash) : "Commit", ` ${subject}`)),
    ...pull_requests.map(({ number, url }) => h("li", {}, code(`#${number}`), ` ${url}`)),
  ];
  return rows.length > 0 && h("ul", { class: "made" }, rows);
}
