// What many views are made of.

/** @import { Child, Props } from "../core/dom.js" */
/** @import { Pieces } from "../types.js" */
import { withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { param } from "../core/routes.js";
import { state, toast, update } from "../core/state.js";

/** @param {string} label @param {(event: MouseEvent) => unknown} onclick @param {Props} props */
export function button(label, onclick, props = {}) {
  return h("button", { type: "button", onclick, ...props }, label);
}

/** @param {string} href @param {Child[]} children */
export function link(href, ...children) {
  return h("a", { href }, ...children);
}

/** @param {Child[]} children */
export function faint(...children) {
  return h("p", { class: "faint" }, ...children);
}

/** @param {string | undefined} text */
export function fault(text) {
  return text && h("p", { class: "problem", role: "alert" }, text);
}

/** @param {string} heading @param {Child[]} body */
export function emptyState(heading, ...body) {
  return h("div", { class: "empty" }, h("h2", {}, heading), ...body);
}

/** @param {Pieces} pieces */
export function marked(pieces) {
  return pieces.map(([text, matches]) => (matches ? h("mark", {}, text) : text));
}

/** @param {Pieces} pieces */
export function markedWords(pieces) {
  return [...new Set(pieces.flatMap(([text, matches]) => (matches ? [text] : [])))];
}

/** This page's address, with some parameters changed. @param {Record<string, string | number | null>} changes */
export function hereWith(changes) {
  return withQuery(state.url.pathname, { ...Object.fromEntries(state.url.searchParams), ...changes });
}

/** Links that choose the value of one parameter. @param {string} label @param {string} name @param {Record<string, string>} choices */
export function tabs(label, name, choices) {
  const links = Object.entries(choices).map(([value, text]) =>
    h("a", { href: hereWith({ [name]: value }), "aria-current": param(name) === value && "page" }, text),
  );
  return h("nav", { class: "tabs", "aria-label": label }, links);
}

/** @param {string} label @param {Child} control */
export function field(label, control) {
  return h("label", { class: "field" }, h("span", {}, label), control);
}

/** A text field with suggestions. @param {Props & {name: string}} props @param {string[]} known */
export function suggesting(props, known) {
  const list = `known-${props.name}`;
  const options = known.map((value) => h("option", { key: value, value }));
  return [
    h("input", { ...props, list, spellcheck: "false", autocomplete: "off" }),
    h("datalist", { id: list }, options),
  ];
}

/** @param {Props} props @param {[value: string, label: string][]} options */
export function select(props, options) {
  return h(
    "select",
    props,
    options.map(([value, label]) => h("option", { key: value, value }, label)),
  );
}

/** @param {(fields: Record<string, string>) => unknown} submit @param {Props} props @param {Child[]} children */
export function form(submit, props, ...children) {
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const fields = new FormData(/** @type {HTMLFormElement} */ (event.target), event.submitter);
    submit(Object.fromEntries([...fields].map(([name, value]) => [name, String(value)])));
  };
  return h("form", { ...props, onsubmit }, ...children);
}

/** A page that scrolls, and is where it was left when its visit comes back. @param {string} label @param {Child[]} children */
export function sheet(label, ...children) {
  const { visit } = state;
  const props = {
    mount: (/** @type {HTMLElement} */ scroller) => {
      scroller.scrollTop = visit.scrollTop;
      takeFocus(scroller);
    },
    before: (/** @type {HTMLElement} */ scroller) => (visit.scrollTop = scroller.scrollTop),
  };
  return h(
    "section",
    { class: "scroller", tabindex: 0, "aria-label": label, ...props },
    h("div", { class: "sheet" }, ...children),
  );
}

/** A new view gets the keyboard, unless a person is typing. @param {HTMLElement} element */
export function takeFocus(element) {
  if (!document.activeElement?.matches("input, textarea, select"))
    element.focus(/** @type {FocusOptions} */ ({ preventScroll: true, focusVisible: false }));
}

/** Shows one more page of a long list. @param {string} label */
export function showMore(label) {
  return button(label, () => update(() => (state.visit.pages = pages() + 1)), { class: "more" });
}

export function pages() {
  return state.visit.pages ?? 1;
}

/** @param {string} text */
export function copy(text) {
  return navigator.clipboard.writeText(text).then(
    () => toast("Copied."),
    () => toast("The browser did not allow copying. Select the text instead.", true),
  );
}
