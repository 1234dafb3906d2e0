// Where a person is in a transcript. That place stays where it is on screen, whatever is added above or below.

import { numberOf } from "./format.js";

/** @typedef {"start" | "end" | {anchor: string, start?: string}} Target */

const NEAR_AN_END_PX = 800;

export class Reader {
  /** The topmost item in view, and how far below the view's top it starts. @type {{anchor: string, offset: number} | null} */
  place = null;
  /** Whether the view stays at the end as the conversation goes on. */
  follows = false;
  isNearTop = false;
  isNearBottom = false;
  /** Where the view is to go when it is next drawn. @type {Target | null} */
  jump = null;
  #scrollTop = 0;
  #lastScrolledUp = false;
  #isDrawnToTheEnd = false;

  /** Notes where the view is. Returns whether that has changed in a way that the page shows. @param {HTMLElement} view */
  measure(view) {
    const { top } = view.getBoundingClientRect();
    const rows = /** @type {HTMLElement[]} */ ([...view.querySelectorAll("[data-anchor]")]);
    const first = rows.find((row) => row.getBoundingClientRect().bottom > top) ?? rows.at(-1);
    if (!first) return false;
    const { place, follows } = this;
    this.place = { anchor: first.dataset.anchor ?? "", offset: first.getBoundingClientRect().top - top };
    // The slightest scroll upwards ends following, and only the very bottom takes it up again.
    const staysDown = follows && view.scrollTop >= this.#scrollTop;
    const isAtBottom = below(view) < 1;
    // The bottom may also come to a person who has scrolled up, as when the footer shrinks. That is not their doing.
    if (view.scrollTop < this.#scrollTop && !isAtBottom) this.#lastScrolledUp = true;
    if (view.scrollTop > this.#scrollTop || view.scrollHeight <= view.clientHeight) this.#lastScrolledUp = false;
    this.follows = this.#isDrawnToTheEnd && (staysDown || (isAtBottom && !this.#lastScrolledUp));
    this.#scrollTop = view.scrollTop;
    this.isNearTop = view.scrollTop < NEAR_AN_END_PX;
    this.isNearBottom = below(view) < NEAR_AN_END_PX;
    return place?.anchor !== this.place.anchor || follows !== this.follows;
  }

  /**
   * Puts a view that has been drawn again where it belongs, and measures it.
   * @param {HTMLElement} view
   * @param {boolean} isDrawnToTheEnd its last item is the conversation's
   */
  settle(view, isDrawnToTheEnd) {
    const { jump, place } = this;
    if (jump === "start") view.scrollTop = 0;
    else if (jump && jump !== "end") reveal(rowOf(view, jump.anchor));
    else if (jump || this.follows) scrollBy(view, below(view));
    else if (place) scrollBy(view, (topOf(view, place.anchor) ?? place.offset) - place.offset);
    this.follows &&= !jump;
    if (jump === "end") this.#lastScrolledUp = false;
    this.jump = null;
    this.#isDrawnToTheEnd = isDrawnToTheEnd;
    return this.measure(view);
  }
}

/** @param {HTMLElement} view */
function below({ scrollHeight, scrollTop, clientHeight }) {
  return scrollHeight - scrollTop - clientHeight;
}

/** A needless scroll would cut a smooth one short. @param {HTMLElement} view @param {number} pixels */
function scrollBy(view, pixels) {
  if (Math.abs(pixels) >= 1) view.scrollTop += pixels;
}

/** @param {HTMLElement} view @param {string} anchor */
function rowOf(view, anchor) {
  return view.querySelector(`[data-anchor^="${numberOf(anchor)}-"]`);
}

/** @param {HTMLElement} view @param {string} anchor */
function topOf(view, anchor) {
  const row = rowOf(view, anchor);
  return row && row.getBoundingClientRect().top - view.getBoundingClientRect().top;
}

/** @param {Element | null} row */
function reveal(row) {
  const match = row?.querySelector(".best");
  (match ?? row)?.scrollIntoView({ block: match ? "center" : "start" });
}
