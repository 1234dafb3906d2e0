// Which model a draft goes to, and choosing another.

/** @import { Picked, Prospect } from "../types.js" */
import { explain, withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { draftOf, edit } from "../core/drafts.js";
import { dotted } from "../core/format.js";
import { remote } from "../core/remote.js";
import { state } from "../core/state.js";
import { button, faint, fault, field, form, select, suggesting } from "./common.js";
import { closeDialog, dialog, openDialog } from "./dialogs.js";

const SERVICES = ["ollama/", "openai/", "anthropic/", "openrouter/"];

/** @param {string} key a session's id, or `new` @returns {Prospect | undefined} */
export function prospectOf(key) {
  return remote(withQuery("/model", { session: key !== "new" && key, ...draftOf(key).picked }), `model ${key}`).data;
}

/** @param {string} key @param {Picked} chosen */
export function pick(key, chosen) {
  const given = Object.entries(chosen).flatMap(([name, value]) => (value.trim() ? [[name, value.trim()]] : []));
  edit(key, { picked: given.length ? Object.fromEntries(given) : undefined, fault: undefined });
}

/** @param {string} key */
export function modelLine(key) {
  const prospect = prospectOf(key);
  const { agent, model, host, problem } = prospect ?? {};
  return h(
    "div",
    { class: "model" },
    button("Model", () => openDialog("model")),
    h(
      "span",
      { class: problem ? "problem" : "faint" },
      problem ? explain(problem) : dotted(agent, model && `${model} at ${host}`),
    ),
    prospect && state.dialog?.name === "model" && chooser(key, prospect),
  );
}

/** @param {string} key @param {Prospect} prospect */
function chooser(key, { models, agents, problem }) {
  const { agent = "", model = "", base_url = "" } = draftOf(key).picked ?? {};
  /** @param {Picked} chosen */
  const submit = (chosen) => {
    pick(key, chosen);
    closeDialog();
  };
  return dialog(
    "Choose a model",
    form(
      submit,
      {},
      field("Name", suggesting({ name: "model", value: model, placeholder: "ollama/qwen3" }, [...models, ...SERVICES])),
      field(
        "Server address",
        h("input", { name: "base_url", value: base_url, placeholder: "http://127.0.0.1:8080/v1", spellcheck: "false" }),
      ),
      (agents.length > 1 || agent) &&
        field(
          "Agent",
          select(
            { name: "agent", value: agent },
            ["", ...agents].map((name) => [name, name || "The usual"]),
          ),
        ),
      faint(
        "Name a model of the config, or a service and its model. What is left empty stays as usual. Keys come from the environment that the dashboard was started in.",
      ),
      fault(problem?.error),
      h("button", { class: "primary" }, "Use this model"),
    ),
  );
}
