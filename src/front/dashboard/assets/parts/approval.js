// A call that waits for a person's answer. It can be allowed only once all of it could have been read.

/** @import { Question } from "../types.js" */
import { api } from "../core/api.js";
import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { state, update } from "../core/state.js";
import { button } from "./common.js";
import { focusPrompt } from "./composer.js";

/** Longer than the two clicks of a double click lie apart. */
const PAUSE_MS = 700;

/** @param {string} session @param {Question} question */
export function approval(session, { id, tool, arguments: given, is_delegated }) {
  const { hasWaited, isRead } = state.question.id === id ? state.question : { hasWaited: false, isRead: false };

  /** The pause starts again whenever the question comes on screen, as under a click that led to it. */
  const mount = () => {
    const question = { id, hasWaited: false, isRead: false };
    update(() => (state.question = question));
    setTimeout(() => update(() => (question.hasWaited = true)), PAUSE_MS);
  };
  /** @param {HTMLElement} text */
  const noteEnd = ({ scrollHeight, scrollTop, clientHeight }) => {
    const isAtEnd = scrollHeight - scrollTop - clientHeight < 4;
    if (state.question.id === id && !state.question.isRead && isAtEnd) update(() => (state.question.isRead = true));
  };
  /** @param {boolean} allow */
  const answer = (allow) => () => {
    focusPrompt();
    return api(`/sessions/${session}/approval`, "POST", { id, allow });
  };
  const lines = given.split("\n").length;
  return h(
    "div",
    { key: id, class: "approval", role: "group", "aria-label": "A call that needs your answer", mount },
    h("b", {}, `May ${is_delegated ? `a sub-agent's ${tool}` : tool} run this?`),
    lines > 1 && ` It has ${count(lines, "line")}.`,
    h(
      "pre",
      { tabindex: 0, after: noteEnd, onscroll: (/** @type {{target: HTMLElement}} */ event) => noteEnd(event.target) },
      withGapsNamed(given),
    ),
    h(
      "p",
      { class: "row" },
      button("Allow", answer(true), { class: "primary", disabled: !hasWaited || !isRead }),
      button("Refuse", answer(false), { disabled: !hasWaited }),
      !isRead && h("span", { class: "faint" }, "Scroll to its end to allow it."),
    ),
  );
}

/** Blank lines must not push the rest out of sight. @param {string} text */
function withGapsNamed(text) {
  return text
    .split(/(\n(?:[^\S\n]*\n){3,})/)
    .map((piece, index) =>
      index % 2 ? ["\n", h("i", {}, `⟨${count(piece.split("\n").length - 2, "blank line")}⟩`), "\n"] : piece,
    );
}
