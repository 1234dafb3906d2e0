// One item, as the server drew it, with the ways to what was left out and the marks of a search.

/** @import { Delegation, Item } from "../types.js" */
import { withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { state } from "../core/state.js";

/**
 * @typedef {object} Hit
 * @property {string[]} words as they are written in the item
 * @property {number} start the character at which the search's excerpt starts
 * @property {string | null} passage the item's own text around there
 */

const EXCERPT_CHARS = 320;

/** @param {string} session @param {Item} item @param {{hit?: Hit, isOpen?: boolean}} options */
export function drawnItem(session, item, { hit, isOpen = Boolean(hit) }) {
  const { folds } = state.visit;
  /** @param {HTMLElement} element */
  const draw = (element) => {
    // The server has escaped all stored text, and the page's policy would stop any script besides.
    element.innerHTML = item.html;
    const article = /** @type {HTMLElement} */ (element.firstElementChild);
    article.removeAttribute("id");
    article.querySelectorAll("details").forEach((details, index) => {
      const key = `${session} ${item.anchor} ${index}`;
      details.open = folds.get(key) ?? (isOpen && details.matches(".card"));
      details.ontoggle = () => folds.set(key, details.open);
    });
    article.querySelectorAll(".card > pre, table").forEach((scrolling) => scrolling.setAttribute("tabindex", "0"));
    article.querySelectorAll("input").forEach((box) => (box.ariaLabel = box.checked ? "Done" : "Not done"));
    article.querySelectorAll("a").forEach((outward) => Object.assign(outward, { target: "_blank", rel: "noreferrer" }));

    /** @param {Element} parent @param {number} more @param {number} [thought] */
    const offerRest = (parent, more, thought) => {
      const href = withQuery(`/api/sessions/${session}/content`, { anchor: item.anchor, thought });
      const textContent = `Cut short here. Open all of it (${count(more, "more character")})`;
      if (more)
        parent.append(
          Object.assign(document.createElement("a"), { href, textContent, target: "_blank", className: "whole" }),
        );
    };
    const body = article.querySelector(".card") ?? article;
    article
      .querySelectorAll(".thinking")
      .forEach((thought, index) => offerRest(thought, item.more_thinking[index], index));
    offerRest(body, item.more_chars);
    if (hit) showHit(article, body, item, hit);
  };
  return h("div", { key: item.anchor, "data-anchor": item.anchor, version: item.html, draw });
}

/** @param {Delegation} run */
export function runLink({ id, title, run_state }) {
  const props = { key: id, class: "delegated", href: `/sessions/${id}` };
  return h("a", props, `↳ Sub-agent: ${title}`, run_state !== "done" && ` (${run_state})`);
}

/** @param {HTMLElement} article @param {Element} body @param {Item} item @param {Hit} hit */
function showHit(article, body, { chars, more_chars }, { words, start, passage }) {
  article.classList.add("hit");
  const marks = [...body.querySelectorAll(":scope > pre, :scope > .prose")].flatMap((text) => mark(text, words));
  const distance = (/** @type {{offset: number}} */ { offset }) => Math.abs(offset - start - EXCERPT_CHARS / 4);
  let best = marks.toSorted((a, b) => distance(a) - distance(b)).at(0);
  // It lies past the cut, or in what the drawing leaves out, such as a link's address.
  if (passage && words.length && (!best || (more_chars > 0 && start + EXCERPT_CHARS > chars))) {
    const text = Object.assign(document.createElement("pre"), {
      className: "passage",
      textContent: `…${passage}…`,
      tabIndex: 0,
    });
    body.append(text);
    best = mark(text, words).at(0) ?? best;
  }
  best?.element.classList.add("best");
}

/** Wraps each of `words` where it is no part of a longer one. @param {Element} root @param {string[]} words */
function mark(root, words) {
  /** @param {string} word */
  const alone = (word) =>
    (/^\p{Ll}/u.test(word) ? String.raw`(?<!(?<!\\)\p{LC})` : "") +
    word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&") +
    (/\p{LC}$/u.test(word) ? String.raw`(?!\p{Ll})` : "");
  const pattern = new RegExp(
    words
      .toSorted((a, b) => b.length - a.length)
      .map(alone)
      .join("|"),
    "gu",
  );
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const texts = /** @type {Text[]} */ ([]);
  const marks = [];
  while (words.length && walker.nextNode()) texts.push(/** @type {Text} */ (walker.currentNode));
  let passed = 0;
  for (const text of texts) {
    const { length } = text;
    for (const { index, 0: word } of [...text.data.matchAll(pattern)].reverse()) {
      const element = document.createElement("mark");
      const found = text.splitText(index);
      found.splitText(word.length);
      found.replaceWith(element);
      element.append(found);
      marks.push({ element, offset: passed + index });
    }
    passed += length;
  }
  return marks.sort((a, b) => a.offset - b.offset);
}
