// A session's conversation.

/** @import { Details, Item } from "../types.js" */
/** @import { Child } from "../core/dom.js" */
/** @import { Target } from "../core/reader.js" */
import { h } from "../core/dom.js";
import { joined } from "../core/drafts.js";
import { numberOf } from "../core/format.js";
import { param } from "../core/routes.js";
import { state, update } from "../core/state.js";
import { Transcript } from "../core/transcript.js";
import { button, fault, link, takeFocus } from "../parts/common.js";
import { drawnItem, runLink } from "../parts/item.js";
import { turnControls } from "../parts/turn.js";
import { outlineAside } from "./outline.js";

/** @param {string} id @param {Details | undefined} details */
export function conversation(id, details) {
  const anchor = param("anchor");
  const start = param("start");
  const transcript = (state.visit.transcript ??= new Transcript(
    id,
    anchor ? "" : param("node"),
    anchor ? { anchor, start } : "end",
  ));
  const hit = {
    words: state.url.searchParams.getAll("mark").filter(Boolean),
    start: Number(start),
    passage: transcript.passage,
  };
  const turn = transcript.isLatest && !transcript.node ? state.live.turns[id] : undefined;
  const runs = details?.children ?? [];
  /** @param {Item} item */
  const row = (item) => [
    drawnItem(id, item, numberOf(item.anchor) === numberOf(anchor) ? { hit } : {}),
    ...runs.filter(({ call }) => call === item.anchor).map(runLink),
  ];
  const said = joined(transcript.lastWords, turn?.text);
  const items = h(
    "div",
    { class: "transcript" },
    h("div", { class: "items" }, transcript.items.flatMap(row)),
    transcript.isLatest && runs.filter(({ call }) => !call).map(runLink),
    said && h("p", { class: "streaming" }, said),
    turn?.output && h("pre", { class: "output" }, turn.output),
    transcript.error && [fault(transcript.error.message), button("Go to the latest", () => transcript.goTo("end"))],
  );
  const footer = aside(transcript) || (details && turnControls(details));
  return h(
    "div",
    { class: "beside" },
    h("div", { class: "view" }, scroller(transcript, items), h("footer", {}, jumps(transcript), footer)),
    details && !transcript.node && outlineAside(details.session, transcript),
  );
}

/** Stands in for the prompt box where a turn would not follow what is shown. @param {Transcript} transcript */
function aside({ id, node, isLeftBehind }) {
  const what = node ? "The conversation up to this turn." : isLeftBehind && "The conversation has left this branch.";
  const ways = h(
    "span",
    {},
    link(`/sessions/${id}`, "Go to the latest"),
    " or ",
    link(`/sessions/${id}/tree`, "see its branches"),
  );
  return what && h("p", { class: "status" }, what, ways);
}

/** @param {Transcript} transcript */
function jumps(transcript) {
  /** @param {string} label @param {Target} target */
  const jump = (label, target) =>
    button(label, () => {
      transcript.goTo(target);
      /** @type {HTMLElement | null} */ (document.querySelector("main .scroller"))?.focus();
    });
  const isAway = transcript.items.length > 0 && !transcript.reader.follows;
  return isAway && h("p", { class: "jumps" }, transcript.hasOlder && jump("↑ Start", "start"), jump("↓ Latest", "end"));
}

/** @param {Transcript} transcript @param {Child} content */
function scroller(transcript, content) {
  const { reader } = transcript;
  /** @param {boolean} hasMoved */
  const goOn = (hasMoved) => (hasMoved ? update() : transcript.keepUp());
  const props = {
    mount: takeFocus,
    before: (/** @type {HTMLElement} */ view) => reader.measure(view),
    after: (/** @type {HTMLElement} */ view) => goOn(reader.settle(view, transcript.isLatest)),
    onscroll: (/** @type {{target: HTMLElement}} */ { target }) => goOn(reader.measure(target)),
    /** A card that is opened is being read. @param {{target: HTMLElement}} event */
    onclick: ({ target }) => {
      if (target.closest("summary")) reader.follows = false;
    },
    /** @param {KeyboardEvent} event */
    onkeydown: (event) => {
      const target = /** @type {Record<string, Target>} */ ({ Home: "start", End: "end" })[event.key];
      if (!target || event.shiftKey) return;
      event.preventDefault();
      transcript.goTo(target);
    },
  };
  return h("section", { class: "scroller", tabindex: 0, "aria-label": "Transcript", ...props }, content);
}
