// The command line's filters, kept in the address.

import { h } from "../core/dom.js";
import { param, setParams } from "../core/routes.js";
import { state } from "../core/state.js";
import { button, field, select } from "./common.js";
import { folderOptions } from "./sidebar.js";

/** @type {Record<string, [label: string, example: string]>} */
const TEXTS = {
  since: ["Since", "monday or 3d"],
  until: ["Until", "yesterday"],
  source: ["Agent", "codex"],
  model: ["Model", "opus"],
  branch: ["Branch", "main"],
  tool: ["Tool", "bash"],
  file: ["File", "src/main.rs"],
};

/** @type {Record<string, () => [label: string, options: [string, string][]]>} */
const CHOICES = {
  workspace: () => ["Workspace", folderOptions(param("workspace"))],
  role: () => [
    "Said by",
    [
      ["", "Anyone"],
      ["user", "You"],
      ["assistant", "The model"],
      ["tool", "A tool"],
    ],
  ],
};

/** Those that are set. @param {string[]} choices which of the lists apply too */
export function filters(choices) {
  return Object.fromEntries([...Object.keys(TEXTS), ...choices].filter(param).map((name) => [name, param(name)]));
}

/** The folder that a typed path or commit is looked for in. Without one, the server tries each. */
export function project() {
  return param("project") || state.sidebar.workspace;
}

/** What the server is asked for the filters. @param {string[]} choices */
export function filterQuery(choices) {
  return { ...filters(choices), project: param("file") && project() };
}

/** @param {string[]} choices */
export function filterFields(choices) {
  const given = Object.keys(filters(choices));
  const { folds } = state.visit;
  /** @param {string} name */
  const bound = (name) => ({
    value: param(name),
    onchange: (/** @type {{target: HTMLInputElement}} */ { target }) => setParams({ [name]: target.value.trim() }),
  });
  const props = {
    class: "filters",
    mount: (/** @type {HTMLDetailsElement} */ details) => (details.open = folds.get("filters") ?? given.length > 0),
    ontoggle: (/** @type {{target: HTMLDetailsElement}} */ { target }) => folds.set("filters", target.open),
  };
  return h(
    "details",
    props,
    h("summary", {}, given.length ? `Filters (${given.length})` : "Filters"),
    h(
      "div",
      {},
      Object.entries(TEXTS).map(([name, [label, placeholder]]) =>
        field(label, h("input", { ...bound(name), placeholder, spellcheck: "false" })),
      ),
      choices.map((name) => field(CHOICES[name]()[0], select(bound(name), CHOICES[name]()[1]))),
      button("Clear", () => setParams(Object.fromEntries(given.map((name) => [name, null]))), {
        "aria-disabled": !given.length && "true",
      }),
    ),
  );
}
