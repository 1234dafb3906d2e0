// All that the page knows. Nothing else holds state: views only describe this, and `update` has it drawn again.

/** @import { Handoff, ImportReport, Live } from "../types.js" */
/** @import { Draft } from "./drafts.js" */
/** @import { Resource } from "./remote.js" */
/** @import { Transcript } from "./transcript.js" */

/**
 * What belongs to one entry of the browser's history, and comes back with it.
 * @typedef {object} Visit
 * @property {string} key
 * @property {number} scrollTop
 * @property {Map<string, boolean>} folds whether each card that was opened or closed is open
 * @property {Transcript} [transcript]
 * @property {{at?: string, place?: string, revealed?: string}} outline the anchors that it is centred on, that the
 *   reader was at, and that it has scrolled to
 * @property {number} [pages] how much of a long list is shown
 * @property {Map<string, number>} expanded how many excerpts to show of the sessions that were asked for more
 * @property {"prompt" | "results"} [focus] what takes the focus once it is there
 * @property {boolean} [isImporting] from the moment that this visit asks for an import, until its answer
 * @property {ImportReport} [imported]
 */

/** @returns {Visit} */
export function newVisit() {
  return { key: crypto.randomUUID(), scrollTop: 0, folds: new Map(), outline: {}, expanded: new Map() };
}

export const state = {
  url: new URL(location.href),
  visit: newVisit(),
  /** The latest, by key. @type {Map<string, Visit>} */
  visits: new Map(),
  /** @type {Live} */
  live: { connection: "open", turns: {}, held: {}, import: null },
  /** The server's answers, by path. @type {Map<string, Resource>} */
  resources: new Map(),
  /** What was last shown in places that must not go blank meanwhile. @type {Map<string, Resource>} */
  slots: new Map(),
  /** By session, or `new`. @type {Map<string, Draft>} */
  drafts: new Map(),
  /** The search that is being typed, whose last word may be only a start. Enter ends it. @type {string | null} */
  unfinishedQuery: null,
  sidebar: { workspace: "", filter: "", pages: 1 },
  /** How far the question on screen is from being answerable. */
  question: { id: "", hasWaited: false, isRead: false },
  /** @type {{name: "export" | "handoff" | "model" | "help", isBusy?: boolean, handoff?: Handoff, problem?: string} | null} */
  dialog: null,
  /** @type {{text: string, isFault: boolean} | null} */
  toast: null,
};

let draw = () => {};
let isDue = false;
let frame = 0;

/** @param {() => void} drawAll */
export function drawWith(drawAll) {
  draw = drawAll;
  update();
}

/** Makes a change, or tells of one. @param {() => unknown} [change] */
export function update(change) {
  change?.();
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    draw();
  });
}

/** Tells of news from the server, all of which is drawn together in the next frame. A hidden tab has no frames. */
export function updateSoon() {
  if (document.hidden) return update();
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(() => update());
}

/** A fault stays until it is dismissed. @param {string} text */
export function toast(text, isFault = false) {
  const shown = { text, isFault };
  update(() => (state.toast = shown));
  if (!isFault) setTimeout(() => state.toast === shown && update(() => (state.toast = null)), 5000);
}
