// What is around every view: the bar, the sessions, and whatever must be seen from anywhere.

/** @import { Child } from "../core/dom.js" */
/** @import { Details } from "../types.js" */
import { withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { remote } from "../core/remote.js";
import { navigate, param, setParams } from "../core/routes.js";
import { state, update } from "../core/state.js";
import { button, link } from "./common.js";
import { sidebar } from "./sidebar.js";

const OUTAGES = {
  open: "",
  down: "The dashboard has stopped. This page goes on once it is back: run raw dashboard.",
  locked: "The dashboard was restarted. Open the address that it printed, and this page goes on.",
};

/** @param {Child} view */
export function frame(view) {
  const showsList = state.url.pathname === "/sessions";
  return h(
    "div",
    { class: showsList ? "frame shows-list" : "frame" },
    h("header", {}, skip(), bar(), banners()),
    sidebar(),
    h("main", { key: state.visit.key }, view),
    note(),
  );
}

/** @param {string} title */
export function titled(title) {
  return [asking().length > 0 && "Waiting for you", title, "raw"].filter(Boolean).join(" · ");
}

/** The sessions with a call that waits for an answer. */
function asking() {
  return Object.keys(state.live.turns).filter((id) => state.live.turns[id].approval);
}

function skip() {
  const focusView = () => /** @type {HTMLElement | null} */ (document.querySelector("main .scroller"))?.focus();
  return button("Skip to the content", focusView, { class: "skip" });
}

function bar() {
  const isSearching = state.url.pathname === "/search";
  /** @param {{target: HTMLInputElement}} event */
  const oninput = ({ target: { value: q } }) => {
    state.unfinishedQuery = q;
    if (!isSearching) return navigate(withQuery("/search", { q }));
    Object.assign(state.visit, { pages: 1, expanded: new Map(), focus: undefined });
    document.querySelector("main .scroller")?.scrollTo(0, 0);
    setParams({ q });
  };
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    if (event.isComposing || !["Enter", "ArrowDown"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Enter") state.unfinishedQuery = null;
    if (!isSearching) navigate("/search");
    update(() => (state.visit.focus = "results"));
  };
  const box = {
    id: "query",
    type: "search",
    placeholder: "Search  ( / )",
    "aria-label": "Search all history",
    autocomplete: "off",
  };
  /** @param {string} href @param {string} label */
  const tab = (href, label) => h("a", { href, "aria-current": state.url.pathname === href && "page" }, label);
  return h(
    "div",
    { class: "bar" },
    h("a", { class: "brand", href: "/", "aria-label": "raw: the history" }, "raw"),
    h("input", { ...box, value: isSearching ? param("q") : "", oninput, onkeydown }),
    tab("/file", "Files"),
    tab("/commit", "Commits"),
    tab("/stats", "Usage"),
    h("a", { class: "button primary", href: "/new" }, "New"),
  );
}

function banners() {
  const outage = OUTAGES[state.live.connection];
  /** @param {string} id */
  const question = (id) => {
    /** @type {Details | undefined} */
    const details = remote(`/sessions/${id}`).data;
    const text = `${state.live.turns[id].approval?.tool} is waiting for your answer in `;
    return h("p", { key: id, class: "banner" }, text, link(`/sessions/${id}`, details?.session.title ?? "a session"));
  };
  // A page shows its own session's question, unless it is at an earlier turn or on another branch.
  const { transcript } = state.visit;
  const open = transcript && !transcript.node && !transcript.isLeftBehind && transcript.id;
  // A run that is at work shows the questions of the turn that it is part of.
  const shown = open && state.live.held[open]?.is_here && remote(`/sessions/${open}`).data?.top;
  const elsewhere = asking().filter((id) => id !== open && id !== shown);
  return h(
    "div",
    { role: "status" },
    outage && h("p", { class: "banner" }, outage),
    elsewhere.map(question),
    failure(),
  );
}

/** It stays until it is dismissed, so it must cover nothing. */
function failure() {
  const dismiss = button("Dismiss", () => update(() => (state.toast = null)));
  return state.toast?.isFault && h("p", { class: "banner failure" }, h("span", {}, state.toast.text), dismiss);
}

function note() {
  const shown = state.toast;
  return h("div", { role: "status" }, shown && !shown.isFault && h("p", { class: "toast" }, shown.text));
}
