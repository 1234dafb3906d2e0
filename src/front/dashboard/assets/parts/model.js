// Which agent and model the next turn uses, and switching them. The server has all the rules.

/** @import { NextTurnChoice, Switch } from "../types.js" */
import { api, explain, Refusal, withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { draftOf, edit } from "../core/drafts.js";
import { refresh } from "../core/feed.js";
import { dotted } from "../core/format.js";
import { remote } from "../core/remote.js";
import { navigate } from "../core/routes.js";
import { state, update } from "../core/state.js";
import { button, faint, fault, field, form, select, suggesting } from "./common.js";
import { closeDialog, dialog, openDialog } from "./dialogs.js";

const SERVICES = ["ollama/", "openai/", "anthropic/", "openrouter/"];

/** @param {string} key a session's id, or `new` */
function choicePath(key) {
  return key === "new" ? withQuery("/choice", draftOf(key).picked ?? {}) : `/sessions/${key}/choice`;
}

/** @param {string} key @returns {NextTurnChoice | undefined} */
export function nextTurnChoice(key) {
  return remote(choicePath(key), `choice ${key}`).data;
}

/** It fails with a `Refusal`, and changes nothing, if the outcome cannot be used. @param {string} key @param {Switch} wanted */
export async function switchTo(key, wanted) {
  edit(key, { isSwitching: true, fault: undefined });
  try {
    if (key === "new") {
      edit(key, { picked: await api("/choice", "POST", { picked: draftOf(key).picked, switch: wanted }) });
    } else {
      await api(choicePath(key), "POST", wanted);
      refresh([key]);
    }
  } finally {
    edit(key, { isSwitching: false });
  }
}

/** As in the terminal, the new session goes on with this one's agent and model. @param {string} key */
export async function startAfresh(key) {
  if (key !== "new") {
    /** @type {NextTurnChoice} */
    const { for_new_session } = await api(choicePath(key));
    if (for_new_session) edit("new", { picked: for_new_session });
  }
  navigate("/new");
}

/** @param {string} key @param {string | false} [obstacle] why nothing can be switched now */
export function modelLine(key, obstacle) {
  const prospect = nextTurnChoice(key);
  return h(
    "div",
    { class: "model" },
    button("Model", () => openDialog("model")),
    h(
      "span",
      { class: prospect?.problem && draftOf(key).wasHeldBack ? "problem" : "faint" },
      prospect && described(prospect),
    ),
    prospect && state.dialog?.name === "model" && chooser(key, prospect, obstacle),
  );
}

/** @param {NextTurnChoice} prospect */
function described({ agent, model, host, problem }) {
  return problem ? explain(problem) : dotted(agent, `${model} at ${host}`);
}

/** @param {string} key @param {NextTurnChoice} prospect @param {string | false} [obstacle] */
function chooser(key, prospect, obstacle) {
  const { models, agents, problem, model, address, is_config_gone } = prospect;
  const opened = state.dialog;
  /** @param {string} reason */
  const refuse = (reason) => {
    if (opened && opened === state.dialog) update(() => (opened.problem = reason));
    else edit(key, { fault: reason });
  };
  /** @param {Record<string, string>} fields */
  const submit = async (fields) => {
    const given = Object.entries(fields).flatMap(([name, value]) => (value.trim() ? [[name, value.trim()]] : []));
    if (!given.length && !is_config_gone) return closeDialog();
    if (obstacle) return refuse(`Not changed: ${obstacle}.`);
    try {
      await switchTo(key, Object.fromEntries(given));
      if (opened === state.dialog) closeDialog();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      refuse(error.message);
    }
  };
  const reset = () => {
    edit(key, { picked: undefined });
    closeDialog();
  };
  return dialog(
    "Choose a model",
    form(
      submit,
      {},
      !problem && h("p", {}, `Now: ${described({ ...prospect, host: address })}`),
      is_config_gone &&
        h(
          "p",
          {},
          "From now on this session would use the global config and its rules",
          model && `, with ${model} at ${address}`,
          ".",
        ),
      field("Name", suggesting({ name: "model", placeholder: "ollama/qwen3" }, [...models, ...SERVICES])),
      field(
        "Server address",
        h("input", { name: "base_url", placeholder: address ?? "http://127.0.0.1:8080/v1", spellcheck: "false" }),
      ),
      agents.length > 0 &&
        field(
          "Agent",
          select(
            { name: "agent" },
            ["", ...agents].map((name) => [name, name || "No change"]),
          ),
        ),
      faint(
        "Fill in only what is to change. An agent brings its own model, and the address stays only for a model of the same service. Keys come from the environment that the dashboard was started in.",
      ),
      fault(opened?.problem ?? problem?.error),
      h(
        "p",
        { class: "row" },
        h("button", { class: "primary" }, "Use this model"),
        key === "new" && draftOf(key).picked && button("Use the defaults", reset),
      ),
    ),
  );
}
