// The part of a session's history that is on the page: one run of items with no gap, which grows at either end.

/** @import { HistoryPage, Item } from "../types.js" */
import { api, Refusal, retryDelay, withQuery } from "./api.js";
import { update } from "./state.js";

/** @typedef {"start" | "end" | {anchor: string, start?: string}} Target */
/** @typedef {{anchor: string, offset: number}} Place an item, and how far below the top of the view it starts */

const MAX_ITEMS = 400;
const PAGE_ITEMS = 40;
const ITEMS_BEFORE_A_TARGET = 12;

export class Transcript {
  /** @type {Item[]} */
  items = [];
  hasOlder = false;
  hasNewer = false;
  /** Whether the last item is the last of the conversation, and not of some other branch. */
  isLatest = false;
  /** The session has changed since it was read. */
  isStale = false;
  /** An answer that has ended, shown until its item has come. */
  lastWords = "";
  /** The text around a search's match. @type {string | null} */
  passage = null;
  /** @type {Refusal | null} */
  error = null;

  /** Where the reader is. @type {Place | null} */
  place = null;
  isAtBottom = false;
  wasDrawnToTheEnd = false;
  /** Where the view is to go, now that it is among the items. @type {Target | null} */
  jump = null;
  /** @type {Target | null} */
  #target;
  #isBusy = false;
  #failures = 0;

  /** @param {string} id @param {string} node where it ends, if not at the active leaf @param {Target} target */
  constructor(id, node, target) {
    this.id = id;
    this.node = node;
    this.#target = target;
  }

  /** Whether the view stays at the end as the conversation goes on. */
  get follows() {
    return this.isLatest && this.isAtBottom;
  }

  /** @param {Target} target */
  goTo(target) {
    const isHere = { start: !this.hasOlder, end: this.isLatest };
    const isNear = typeof target === "string" ? isHere[target] : this.#indexOf(target) >= 0;
    update(() => (isNear && this.items.length ? (this.jump = target) : (this.#target = target)));
  }

  /** Fetches whatever is lacking, given which ends the view is near. @param {{top: boolean, bottom: boolean}} near */
  async keepUp(near) {
    const step = this.#isBusy ? null : this.#nextStep(near);
    if (!step) return;
    const [target, wasStale] = [this.#target, this.isStale];
    this.#isBusy = true;
    try {
      await step();
      [this.#failures, this.error] = [0, null];
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      const delay = error.mayPass ? retryDelay(++this.#failures) : undefined;
      update(() => (this.error = error));
      if (delay === undefined) return void (this.#isBusy = false);
      await new Promise((resolve) => setTimeout(resolve, delay));
      [this.#target, this.isStale, this.error] = [this.#target ?? target, this.isStale || wasStale, null];
    }
    update(() => (this.#isBusy = false));
  }

  /** @param {{top: boolean, bottom: boolean}} near */
  #nextStep({ top, bottom }) {
    const target = this.#target;
    if (target) return () => this.#open(target);
    if (this.isStale) return () => (this.items.length ? this.#refresh() : this.#open("end"));
    if (this.error) return null;
    if (top && this.hasOlder) return () => this.#addOlder();
    return bottom && this.hasNewer ? () => this.#addNewer() : null;
  }

  /** @param {Target} target */
  async #open(target) {
    [this.#target, this.isStale] = [null, false];
    const around = typeof target === "object" && {
      at: target.anchor,
      start: target.start,
      earlier: ITEMS_BEFORE_A_TARGET,
    };
    const page = await this.#page(around || { first: target === "start" });
    this.#replaceAll(page);
    [this.jump, this.passage] = [target, page.passage ?? this.passage];
  }

  async #refresh() {
    const said = this.lastWords;
    this.isStale = false;
    if (this.isLatest) {
      const page = await this.#page({});
      const overlaps = page.items.some((item) => this.#indexOf(item) >= 0);
      if (this.#indexOf(page.items[0]) >= 0) this.#replaceEnd(page, this.follows);
      else if (overlaps || this.follows || !page.next_cursor) this.#replaceAll(page);
      // More has come than a page holds, and the reader is not at the end.
      else await this.#addNewer();
    } else if (!this.hasNewer) {
      await this.#addNewer();
    }
    if (this.lastWords === said) this.lastWords = "";
  }

  async #addOlder() {
    const first = this.items.find((item) => !item.damaged) ?? this.items[0];
    const page = await this.#page({ at: first.anchor, earlier: PAGE_ITEMS - 1 });
    const [rest, had] = [this.items.slice(this.#indexOf(first) + 1), this.items.length];
    this.items = [...page.items, ...rest];
    this.hasOlder = Boolean(page.next_cursor) && this.items.length > had;
    if (this.items.splice(MAX_ITEMS).length) [this.hasNewer, this.isLatest] = [true, false];
  }

  async #addNewer() {
    const last = this.items.findLast((item) => !item.damaged) ?? this.items[0];
    const [page, end] = [await this.#page({ at: last.anchor }), this.items.at(-1)?.anchor];
    this.#replaceEnd(page, !this.place || this.#indexOf(this.place) > PAGE_ITEMS);
    this.hasNewer &&= this.items.at(-1)?.anchor !== end;
  }

  /** @param {HistoryPage} page @param {boolean} mayDropOldest */
  #replaceEnd(page, mayDropOldest) {
    this.items = [...this.items.slice(0, this.#indexOf(page.items[0])), ...page.items];
    [this.hasNewer, this.isLatest] = [Boolean(page.next_anchor), page.is_latest];
    if (mayDropOldest && this.items.splice(0, this.items.length - MAX_ITEMS).length) this.hasOlder = true;
  }

  /** @param {HistoryPage} page */
  #replaceAll({ items, next_cursor, next_anchor, is_latest }) {
    Object.assign(this, { items, hasOlder: Boolean(next_cursor), hasNewer: Boolean(next_anchor), isLatest: is_latest });
  }

  /** @param {{anchor: string}} item */
  #indexOf({ anchor }) {
    return this.items.findIndex((item) => item.anchor === anchor);
  }

  /** @param {Parameters<typeof withQuery>[1]} query @returns {Promise<HistoryPage>} */
  #page(query) {
    return api(withQuery(`/sessions/${this.id}/history`, { node: this.node, ...query }));
  }
}
