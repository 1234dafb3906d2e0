// What is under a transcript: who is at work in the session, how its last turn ended, and the prompt box.

/** @import { Child } from "../core/dom.js" */
/** @import { Details } from "../types.js" */
import { api, explain } from "../core/api.js";
import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { state } from "../core/state.js";
import { approval } from "./approval.js";
import { button, faint, fault, field, form, suggesting } from "./common.js";
import { composer, focusPrompt } from "./composer.js";
import { changeSession } from "./heading.js";
import { folders, workspaces } from "./sidebar.js";

/** @param {Details} details */
export function turnControls(details) {
  const { session, top, is_folder_gone } = details;
  const { turns, held } = state.live;
  const isInTopsTurn = top !== session.id && held[session.id]?.is_here && !turns[session.id]?.running;
  const owner = isInTopsTurn ? top : session.id;
  const holder = held[session.id];
  const turn = turns[owner];
  /** @param {string} label @param {string} action @param {string} method */
  const stop = (label, action, method) =>
    button(label, () => (focusPrompt(), api(`/sessions/${owner}/${action}`, method, {})));

  /** @type {Child} */
  let status = null;
  /** @type {string | undefined} */
  let busy;
  if (turn?.running) {
    const activity = turn.approval
      ? "Waiting for your answer"
      : isInTopsTurn
        ? "At work in its parent's turn"
        : turn.activity;
    [status, busy] = [[pulse(`${activity}…`), stop("Stop", "stop", "POST")], "a turn is running"];
  } else if (turn?.jobs) {
    status = [
      pulse(`${count(turn.jobs, "background job")} still running.`),
      stop(turn.jobs > 1 ? "Stop the jobs" : "Stop the job", "jobs", "DELETE"),
    ];
  } else if (holder && !holder.is_here) {
    const process = holder.process ? ` (${holder.process})` : "";
    [status, busy] = [
      pulse(`Open in another process${process}. You can go on here once it lets go.`),
      "another process has this session",
    ];
  }
  const hasNoFolder = is_folder_gone || !session.workspace;
  const isCurrent = turn && (turn.running || turn.leaf === session.active_leaf);
  return [
    h("div", { role: "status" }, isCurrent && turn.notices.map((notice) => faint(notice))),
    isCurrent && turn.problem && fault(explain(turn.problem)),
    turn?.approval && approval(owner, turn.approval),
    h("div", { class: "status", role: "status" }, status),
    hasNoFolder && moving(details),
    composer(details, busy ?? (hasNoFolder && "the session needs a folder")),
  ];
}

/** @param {string} text */
function pulse(text) {
  return h("span", { class: "pulse" }, text);
}

/** @param {Details} details */
function moving({ session }) {
  const within = (workspaces()?.workspaces ?? []).filter(({ path }) => `${path}/`.startsWith(`${session.workspace}/`));
  const all = within.reduce((sum, { sessions }) => sum + sessions, 0);
  /** @param {Record<string, string>} fields */
  const move = async ({ workspace, moves_all }) => {
    if (
      moves_all &&
      !confirm(`Move all ${count(all, "session")} in and under ${session.workspace} to ${workspace.trim()}?`)
    )
      return;
    await changeSession(session, { workspace, moves_all: Boolean(moves_all) });
    focusPrompt();
  };
  return h(
    "details",
    { class: "moving" },
    h(
      "summary",
      {},
      session.workspace ? "This session's folder is missing. " : "This conversation has no folder. ",
      h("u", {}, "Choose one to go on"),
    ),
    form(
      move,
      { class: "row" },
      field("Folder", suggesting({ name: "workspace", required: true, placeholder: "~/code/project" }, folders())),
      h("button", { class: "primary" }, "Move this session"),
      session.workspace &&
        all > 1 &&
        h("button", { name: "moves_all", value: "yes" }, `Move all ${count(all, "session")}`),
    ),
  );
}
