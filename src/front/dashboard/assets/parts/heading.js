// What is above each of a session's tabs: its title, and what can be done to it.

/** @import { Child } from "../core/dom.js" */
/** @import { Details, Session } from "../types.js" */
import { api, withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { edit } from "../core/drafts.js";
import { refresh } from "../core/feed.js";
import { count, dotted, expiry } from "../core/format.js";
import { remote } from "../core/remote.js";
import { navigate, replace } from "../core/routes.js";
import { state, toast } from "../core/state.js";
import { button, copy, fault, link, sheet } from "./common.js";
import { openDialog, sessionDialog } from "./dialogs.js";

const WHOLE_ID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
const TABS = { "": "Transcript", "/outline": "Outline", "/files": "Changes", "/tree": "Tree" };

/**
 * A tab starts on its own requests without waiting for the session's details.
 * @param {string} id
 * @param {(id: string, details: Details | undefined) => Child} tab
 */
export function inSession(id, tab) {
  const { data, error } = remote(`/sessions/${id}`);
  /** @type {Details | undefined} */
  const details = data;
  if (error) {
    const heading = error.status === 404 ? "There is no such session" : "This cannot be shown";
    return {
      title: heading,
      content: sheet(heading, h("h1", {}, heading), fault(error.message), link("/", "Back to the history")),
    };
  }
  if (!WHOLE_ID.test(id)) {
    if (details) replace(state.url.href.replace(`/sessions/${id}`, `/sessions/${details.session.id}`));
    return { title: "", content: null };
  }
  return {
    title: details?.session.title ?? "",
    content: [heading(details), tab(id, details), details && sessionDialog(details)],
  };
}

/** @param {Session} session @param {object} change */
export function changeSession({ id }, change) {
  return api(`/sessions/${id}`, "PATCH", change);
}

/** @param {Details} details */
export function togglePin({ session, past_retention }) {
  const wouldExpire = session.pinned && past_retention;
  if (wouldExpire && !confirm("Unpinned, this session expires at once and is deleted. Unpin it?")) return;
  return changeSession(session, { pinned: !session.pinned });
}

/** @param {Session} session */
function rename(session) {
  const title = prompt("New title", session.title);
  return title && changeSession(session, { title });
}

/** @param {Session} session */
async function remove({ id, pinned, title }) {
  if (!confirm(`Delete ${pinned ? "the pinned session " : ""}“${title}” for good?`)) return;
  await api(`/sessions/${id}`, "DELETE");
  edit(id, { text: "" });
  navigate("/");
}

/** @param {Session} session */
async function restore({ id, source }) {
  await api(`/sessions/${id}/restore`, "POST", {});
  refresh([id]);
  toast(`Restored. ${source} can resume it again.`);
}

/** @param {Details | undefined} details */
function heading(details) {
  if (!details) return h("header", { class: "heading" });
  const { session, warnings, resume, turns_off_path, source_gone } = details;
  const commands = [`raw --resume ${session.short_id}`, ...resume.map((offer) => offer.command)];
  const tabs = Object.entries(TABS).map(([tail, label]) => {
    const href = `/sessions/${session.id}${tail}`;
    return h("a", { href, "aria-current": state.url.pathname === href && "page" }, label);
  });
  return h(
    "header",
    { class: "heading" },
    h("h1", { title: session.title }, session.title),
    h(
      "p",
      { class: "faint" },
      session.parent && parentLink(session, session.parent),
      h(
        "span",
        {},
        dotted(
          session.workspace || "no folder",
          session.source,
          session.owner && `from ${session.owner}`,
          expiry(session),
        ),
      ),
      commands.map((command) =>
        button(command.replace(/^cd .* && /, ""), () => copy(command), { class: "command", title: `Copy: ${command}` }),
      ),
    ),
    turns_off_path > 0 &&
      h(
        "p",
        { class: "faint" },
        link(`/sessions/${session.id}/tree`, `${count(turns_off_path, "turn")} on another branch`),
      ),
    source_gone &&
      h(
        "p",
        { class: "faint" },
        `${session.source} no longer has this transcript.`,
        source_gone.is_kept && button("Restore", () => restore(session), { class: "more" }),
      ),
    warnings.map(fault),
    h(
      "div",
      { class: "actions" },
      h("nav", { class: "tabs", "aria-label": "Views of this session" }, tabs),
      !session.parent && button(session.pinned ? "Unpin" : "Pin", () => togglePin(details)),
      button("Rename", () => rename(session)),
      button("Hand off", () => openDialog("handoff")),
      button("Export", () => openDialog("export")),
      button("Delete", () => remove(session), { class: "danger" }),
    ),
  );
}

/** It leads to the call that started the run. @param {Session} run @param {string} parent */
function parentLink(run, parent) {
  /** @type {Details | undefined} */
  const details = remote(`/sessions/${parent}`).data;
  const anchor = details?.children.find((child) => child.id === run.id)?.call;
  return link(withQuery(`/sessions/${parent}`, { anchor }), "↑ Parent session");
}
