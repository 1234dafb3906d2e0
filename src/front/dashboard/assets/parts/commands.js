// What a line in the prompt box means. As in the terminal, `/` starts a command and `!` a shell command.

/** @import { Details, Switch } from "../types.js" */
import { withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { navigate } from "../core/routes.js";
import { faint } from "./common.js";
import { dialog, handOff, openDialog } from "./dialogs.js";
import { changeSession, togglePin } from "./heading.js";
import { startAfresh } from "./model.js";

/** @typedef {{kind: "prompt" | "shell" | "compact", text: string}} Work what the server is to run */
/** @typedef {(argument: string, key: string) => unknown} Action */
/** @typedef {(argument: string, details: Details) => unknown} SessionAction */

/** @type {Record<string, [usage: string, effect: string, run: Action]>} */
const ANYWHERE = {
  new: ["/new", "Start a new session with this agent and model", (_, key) => startAfresh(key)],
  clear: ["/clear", "The same as /new", (_, key) => startAfresh(key)],
  search: ["/search [WORDS]", "Search every session", (q) => navigate(withQuery("/search", { q }))],
  model: ["/model [NAME]", "Use another model", () => openDialog("model")],
  agent: ["/agent [NAME]", "Use another agent", () => openDialog("model")],
  help: ["/help", "Show this list", () => openDialog("help")],
};

/** @type {Record<string, [usage: string, effect: string, run: SessionAction]>} */
const IN_A_SESSION = {
  title: ["/title TEXT", "Name this session", (title, { session }) => changeSession(session, { title })],
  pin: ["/pin", "Keep this session from expiring, or let it again", (_, details) => togglePin(details)],
  tree: ["/tree", "Go back to an earlier turn", (_, { session }) => navigate(`/sessions/${session.id}/tree`)],
  export: ["/export", "Download this session", () => openDialog("export")],
  handoff: [
    "/handoff [AGENT]",
    "Hand it to another agent",
    (to, { session }) => (to ? handOff(session.id, to) : openDialog("handoff")),
  ],
};

const OTHERS = [
  ["/compact", "Replace the older turns with a summary"],
  ["!CMD", "Run a command, and let the model see its output"],
  ["/", "Outside a text box, go to the search"],
  ["Home, End", "In a transcript, go to its start or its end"],
];

/**
 * Text of several lines was pasted or composed, and is always a prompt.
 * @param {string} text
 * @param {string} key
 * @param {Details} [details]
 * @returns {Work | {switch: Switch} | {run: () => unknown} | {mistake: string}}
 */
export function meaningOf(text, key, details) {
  const line = text.trimEnd();
  // A path has another slash, and starts a prompt like any other word.
  const [, name, argument = ""] = line.match(/^\/([^\s/]+)(?:[ \t]+(.*))?$/) ?? [];
  if (/^!.+$/.test(line)) return { kind: "shell", text: line.slice(1).trim() };
  if (!name) return { kind: "prompt", text };
  if ((name === "model" || name === "agent") && argument) return { switch: { [name]: argument } };
  if (Object.hasOwn(ANYWHERE, name)) return { run: () => ANYWHERE[name][2](argument, key) };
  if (name !== "compact" && !Object.hasOwn(IN_A_SESSION, name)) {
    return {
      mistake: `There is no command /${name} here. /help lists them; start with a space to send it as a prompt.`,
    };
  }
  if (!details) return { mistake: `/${name} needs a session that has begun.` };
  if (name === "compact" && argument) return { mistake: "/compact takes no instructions." };
  return name === "compact" ? { kind: "compact", text } : { run: () => IN_A_SESSION[name][2](argument, details) };
}

export function help() {
  const entries = [...Object.values(ANYWHERE), ...Object.values(IN_A_SESSION), ...OTHERS];
  const list = h(
    "dl",
    {},
    entries.map(([usage, effect]) => [h("dt", {}, usage), h("dd", {}, effect)]),
  );
  return dialog("Commands and keys", list, faint("Enter sends, and Shift+Enter starts a line."));
}
