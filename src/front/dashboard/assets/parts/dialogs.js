// What opens over a view. The browser sees to Escape, and to where the focus goes.

/** @import { Child } from "../core/dom.js" */
/** @import { Details } from "../types.js" */
import { api, Refusal } from "../core/api.js";
import { h } from "../core/dom.js";
import { remote } from "../core/remote.js";
import { state, update } from "../core/state.js";
import { button, copy, faint, fault } from "./common.js";

const FORMATS = { html: "HTML", md: "Markdown", json: "JSON" };

/** @param {NonNullable<typeof state.dialog>["name"]} name */
export function openDialog(name) {
  update(() => (state.dialog = { name }));
}

export function closeDialog() {
  document.querySelector("dialog")?.close();
}

/** @param {string} title @param {Child[]} body */
export function dialog(title, ...body) {
  const props = {
    key: title,
    "aria-label": title,
    /** A press outside closes it, unless that is the second of the double click that opened it. @param {MouseEvent} event */
    onmousedown: ({ target, detail, clientX, clientY }) => {
      if (!(target instanceof HTMLDialogElement) || detail > 1) return;
      const { left, right, top, bottom } = target.getBoundingClientRect();
      if (clientX < left || clientX > right || clientY < top || clientY > bottom) target.close();
    },
    mount: (/** @type {HTMLDialogElement} */ element) => element.showModal(),
    onclose: () => update(() => (state.dialog = null)),
  };
  return h("dialog", props, h("h2", {}, title), ...body, h("p", { class: "row last" }, button("Close", closeDialog)));
}

/** @param {Details} details */
export function sessionDialog(details) {
  return (
    (state.dialog?.name === "export" && exporting(details)) || (state.dialog?.name === "handoff" && handingOff(details))
  );
}

/** @param {Details} details */
function secretsWarning({ session }) {
  const { data } = remote(`/sessions/${session.id}/secrets`);
  return data ? fault(data.warning) : faint("Looking for secrets…");
}

/** @param {Details} details */
function exporting(details) {
  /** @param {[string, string]} format */
  const download = ([format, label]) =>
    h(
      "a",
      { class: "button", href: `/api/sessions/${details.session.id}/export?format=${format}`, download: true },
      label,
    );
  return dialog(
    "Export",
    faint(
      "HTML and Markdown have the conversation and its sub-agents. JSON has every branch too, and can be imported unless a secret in it is masked.",
    ),
    h("p", { class: "row" }, Object.entries(FORMATS).map(download)),
    secretsWarning(details),
  );
}

/** @param {string} id @param {string} to */
export async function handOff(id, to) {
  const shown = (state.dialog = state.dialog?.name === "handoff" ? state.dialog : { name: "handoff" });
  if (shown.isBusy) return;
  update(() => (shown.isBusy = true));
  try {
    Object.assign(shown, { handoff: await api(`/sessions/${id}/handoff`, "POST", { to }), problem: undefined });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    Object.assign(shown, { handoff: undefined, problem: error.message });
  }
  update(() => (shown.isBusy = false));
}

/** @param {Details} details */
function handingOff(details) {
  const handoff = state.dialog?.handoff;
  return dialog(
    "Hand off",
    faint("Write this conversation into another agent's history, to go on there. Markdown gives a brief for any tool."),
    h(
      "p",
      { class: "row" },
      details.destinations.map((to) => button(to, () => handOff(details.session.id, to))),
    ),
    secretsWarning(details),
    fault(state.dialog?.problem),
    h(
      "div",
      { role: "status" },
      state.dialog?.isBusy && faint("Handing it off…"),
      handoff && [
        handoff.remarks.map((remark) => h("p", {}, remark)),
        h("pre", { tabindex: 0 }, handoff.text),
        button("Copy", () => copy(handoff.text)),
      ],
    ),
  );
}
