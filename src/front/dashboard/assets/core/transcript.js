// The part of a session's history that is on the page: one run of items with no gap, which grows at either end.

/** @import { HistoryPage, Item } from "../types.js" */
/** @import { Target } from "./reader.js" */
import { api, Refusal, retryDelay, withQuery } from "./api.js";
import { numberOf } from "./format.js";
import { Reader } from "./reader.js";
import { update, updateSoon } from "./state.js";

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

  reader = new Reader();
  /** @type {Target | null} */
  #target;
  #isBusy = false;
  #failures = 0;
  /** The revision of the last page. If a later page has another, items on the page have been rewritten since. */
  #revision = 0;
  #isRewritten = false;

  /** @param {string} id @param {string} node where it ends, if not at the active leaf @param {Target} target */
  constructor(id, node, target) {
    this.id = id;
    this.node = node;
    this.#target = target;
  }

  /** Whether the items end a branch that the conversation has left. */
  get isLeftBehind() {
    return this.items.length > 0 && !this.hasNewer && !this.isLatest;
  }

  /** @param {Target} target */
  goTo(target) {
    const isHere = { start: !this.hasOlder, end: this.isLatest };
    const isNear = typeof target === "string" ? isHere[target] : this.#indexOf(target) >= 0;
    update(() => (isNear && this.items.length ? (this.reader.jump = target) : (this.#target = target)));
  }

  /** Fetches whatever is lacking, one page at a time. */
  async keepUp() {
    const step = this.#isBusy ? null : this.#nextStep();
    if (!step) return;
    const { isStale, lastWords } = this;
    const target = this.#target;
    this.#isBusy = true;
    try {
      await step();
      this.#failures = 0;
      this.error = null;
      if (isStale && this.lastWords === lastWords) this.lastWords = "";
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      const delay = error.isRetryable ? retryDelay(++this.#failures) : undefined;
      update(() => (this.error = error));
      if (delay === undefined) return void (this.#isBusy = false);
      await new Promise((resolve) => setTimeout(resolve, delay));
      this.#target ??= target;
      this.isStale ||= isStale;
      this.error = null;
    }
    this.#isBusy = false;
    updateSoon();
  }

  #nextStep() {
    const target = this.#target;
    if (target) return () => this.#open(target);
    if (this.#isRewritten && !this.error) return () => this.#readAgain();
    if (this.isStale) return () => (this.items.length ? this.#refresh() : this.#open("end"));
    if (this.error || this.reader.jump) return null;
    if (this.reader.isNearTop && this.hasOlder) return () => this.#addOlder();
    return this.reader.isNearBottom && this.hasNewer ? () => this.#addNewer() : null;
  }

  /** @param {Target} target */
  async #open(target) {
    this.#target = null;
    this.isStale = false;
    const around = typeof target === "object" && {
      at: numberOf(target.anchor),
      start: target.start,
      earlier: ITEMS_BEFORE_A_TARGET,
    };
    const page = await this.#page(around || { first: target === "start" });
    if (this.#isRewritten) this.passage = null;
    this.#replaceAll(page);
    this.reader.jump = target;
    this.passage = page.passage ?? this.passage;
  }

  /** Replaces all the items with the page around the reader, who stays where they are. */
  async #readAgain() {
    const { follows, place } = this.reader;
    this.passage = null;
    const around = place && !follows && { at: numberOf(place.anchor), earlier: ITEMS_BEFORE_A_TARGET };
    this.#replaceAll(await this.#page(around || {}));
  }

  async #refresh() {
    this.isStale = false;
    if (this.isLatest) {
      const page = await this.#page({});
      const overlaps = page.items.some((item) => this.#indexOf(item) >= 0);
      if (this.#indexOf(page.items[0]) >= 0) this.#replaceEnd(page);
      else if (overlaps || this.reader.follows || !page.next_cursor) this.#replaceAll(page);
      // More has come than a page holds, and the reader is not at the end.
      else await this.#addNewer();
    } else if (this.hasNewer) {
      // The new items are far off, so this only learns of a new revision.
      await this.#page({});
    } else {
      await this.#addNewer();
    }
  }

  async #addOlder() {
    const first = this.items.find((item) => !item.damaged) ?? this.items[0];
    const page = await this.#page({ at: numberOf(first.anchor), earlier: PAGE_ITEMS - 1 });
    const had = this.items.length;
    this.items = [...page.items, ...this.items.slice(this.#indexOf(first) + 1)];
    this.hasOlder = Boolean(page.next_cursor) && this.items.length > had;
    if (this.items.splice(MAX_ITEMS).length) Object.assign(this, { hasNewer: true, isLatest: false });
  }

  async #addNewer() {
    const last = this.items.findLast((item) => !item.damaged) ?? this.items[0];
    const end = this.items.at(-1)?.anchor;
    this.#replaceEnd(await this.#page({ at: numberOf(last.anchor) }));
    this.hasNewer &&= this.items.at(-1)?.anchor !== end;
  }

  /** @param {HistoryPage} page */
  #replaceEnd(page) {
    this.items = [...this.items.slice(0, this.#indexOf(page.items[0])), ...page.items];
    this.hasNewer = Boolean(page.next_anchor);
    this.isLatest = page.is_latest;
    const { place } = this.reader;
    const outOfSight = place ? this.#indexOf(place) - PAGE_ITEMS : 0;
    if (this.items.splice(0, Math.min(outOfSight, this.items.length - MAX_ITEMS)).length) this.hasOlder = true;
  }

  /** @param {HistoryPage} page */
  #replaceAll({ items, next_cursor, next_anchor, is_latest }) {
    Object.assign(this, { items, hasOlder: Boolean(next_cursor), hasNewer: Boolean(next_anchor), isLatest: is_latest });
    this.#isRewritten = false;
  }

  /** @param {{anchor: string}} item */
  #indexOf({ anchor }) {
    return this.items.findIndex((item) => numberOf(item.anchor) === numberOf(anchor));
  }

  /** @param {Parameters<typeof withQuery>[1]} query @returns {Promise<HistoryPage>} */
  async #page(query) {
    const page = await api(withQuery(`/sessions/${this.id}/history`, { node: this.node, ...query }));
    this.#isRewritten ||= page.revision !== this.#revision;
    this.#revision = page.revision;
    return page;
  }
}
