// What a person has typed and not yet sent. The browser keeps it, for every tab and past the last.

/** @import { Picked } from "../types.js" */
import { state, update } from "./state.js";

/**
 * @typedef {object} Draft
 * @property {string} text
 * @property {string} [directory] of a new session
 * @property {Picked} [picked] the agent and model of a new session; one that has begun remembers its own
 * @property {boolean} [isSwitching] a switch of agent or model is on its way, and no prompt may overtake it
 * @property {string} [attempt] the id of a submit of this very text, which may have arrived and must not run twice
 * @property {string} [sending] what has left the box, until the server has it
 * @property {string} [fault] why the last attempt failed
 * @property {boolean} [wasHeldBack] Enter was pressed when nothing could be sent
 */

const PREFIX = "draft ";

/** @param {string} key @returns {Draft} */
export function draftOf(key) {
  const draft = state.drafts.get(key) ?? { text: "", ...JSON.parse(localStorage.getItem(PREFIX + key) ?? "{}") };
  state.drafts.set(key, draft);
  return draft;
}

/** @param {string} key @param {Partial<Draft>} change */
export function edit(key, change) {
  const draft = Object.assign(draftOf(key), change);
  const { directory, picked, attempt } = draft;
  const text = joined(draft.sending, draft.text);
  try {
    if (text || picked) localStorage.setItem(PREFIX + key, JSON.stringify({ text, directory, picked, attempt }));
    else localStorage.removeItem(PREFIX + key);
  } catch {
    draft.fault ??= "The browser has no room to keep this draft, so it goes if the tab is closed.";
  }
  update();
}

/** @param {(string | undefined)[]} texts */
export function joined(...texts) {
  return texts.filter(Boolean).join("\n\n");
}

/** Takes over what another tab has typed. @param {StorageEvent} event */
export function onStorage({ key }) {
  const own = key?.slice(PREFIX.length) ?? "";
  const draft = state.drafts.get(own);
  if (!draft?.sending && !draft?.isSwitching) update(() => state.drafts.delete(own));
}
