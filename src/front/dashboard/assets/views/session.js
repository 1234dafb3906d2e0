// A session's conversation. The reader's place stays where it is, whatever is added above or below.

/** @import { Delegation, Details, Item } from "../types.js" */
/** @import { Target } from "../core/transcript.js" */
import { h } from "../core/dom.js";
import { joined } from "../core/drafts.js";
import { param } from "../core/routes.js";
import { state, update } from "../core/state.js";
import { Transcript } from "../core/transcript.js";
import { button, fault, link, takeFocus } from "../parts/common.js";
import { drawnItem } from "../parts/item.js";
import { turnControls } from "../parts/turn.js";
import { outlineAside } from "./outline.js";

const NEAR_AN_END_PX = 800;
const AT_THE_BOTTOM_PX = 60;

/** @param {string} id @param {Details | undefined} details */
export function conversation(id, details) {
  const [anchor, start] = [param("anchor"), param("start")];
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
  const [run, runs] = [
    transcript.isLatest && !transcript.node ? state.live.runs[id] : undefined,
    details?.children ?? [],
  ];
  /** @param {Item} item */
  const row = (item) => [
    drawnItem(id, item, item.anchor === anchor ? { hit } : {}),
    ...runs.filter(({ call }) => call === item.anchor).map(runLink),
  ];
  const said = joined(transcript.lastWords, run?.text);
  const items = h(
    "div",
    { class: "transcript" },
    h("div", { class: "items" }, transcript.items.flatMap(row)),
    transcript.isLatest && runs.filter(({ call }) => !call).map(runLink),
    said && h("p", { class: "streaming" }, said),
    run?.output && h("pre", { class: "output" }, run.output),
    transcript.error && [fault(transcript.error.message), button("Go to the latest", () => transcript.goTo("end"))],
  );
  const footer = transcript.node
    ? h("p", { class: "status" }, "The conversation up to this turn.", link(`/sessions/${id}`, "Go to the latest"))
    : details && turnControls(details);
  return h(
    "div",
    { class: "beside" },
    h("div", { class: "view" }, scroller(transcript, items), h("footer", {}, jumps(transcript), footer)),
    details && !transcript.node && outlineAside(details.session, transcript),
  );
}

/** @param {Delegation} run */
export function runLink({ id, title, run_state }) {
  return h(
    "a",
    { key: id, class: "delegated", href: `/sessions/${id}` },
    `↳ Sub-agent: ${title}`,
    run_state !== "done" && ` (${run_state})`,
  );
}

/** @param {Transcript} transcript */
function jumps(transcript) {
  /** @param {string} label @param {Target} target */
  const jump = (label, target) =>
    button(label, () => {
      transcript.goTo(target);
      /** @type {HTMLElement | null} */ (document.querySelector("main .scroller"))?.focus();
    });
  const isAway = transcript.items.length > 0 && !transcript.follows;
  return isAway && h("p", { class: "jumps" }, transcript.hasOlder && jump("↑ Start", "start"), jump("↓ Latest", "end"));
}

/** @param {Transcript} transcript @param {import("../core/dom.js").Child} content */
function scroller(transcript, content) {
  const props = {
    before: (/** @type {HTMLElement} */ element) => measure(transcript, element),
    after: (/** @type {HTMLElement} */ element) => settle(transcript, element),
    mount: takeFocus,
    /** @param {{target: HTMLElement}} event */
    onscroll: ({ target }) => {
      const seen = () => `${transcript.place?.anchor} ${transcript.isAtBottom}`;
      const was = seen();
      measure(transcript, target);
      if (seen() !== was) update();
      else fetchNear(transcript, target);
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

/** @param {HTMLElement} element */
function belowView({ scrollHeight, scrollTop, clientHeight }) {
  return scrollHeight - scrollTop - clientHeight;
}

/** @param {HTMLElement} element @param {string} anchor */
function rowOf(element, anchor) {
  return element.querySelector(`[data-anchor="${CSS.escape(anchor)}"]`);
}

/** @param {Transcript} transcript @param {HTMLElement} element */
function measure(transcript, element) {
  const { top } = element.getBoundingClientRect();
  const rows = /** @type {HTMLElement[]} */ ([...element.querySelectorAll("[data-anchor]")]);
  const first = rows.find((row) => row.getBoundingClientRect().bottom > top) ?? rows.at(-1);
  if (!first) return;
  transcript.place = { anchor: first.dataset.anchor ?? "", offset: first.getBoundingClientRect().top - top };
  // The end of what is drawn is the conversation's only if it was drawn as that.
  transcript.isAtBottom = belowView(element) < AT_THE_BOTTOM_PX && transcript.wasDrawnToTheEnd;
}

/** @param {Transcript} transcript @param {HTMLElement} element */
function settle(transcript, element) {
  const { jump, place, follows } = transcript;
  const row = place && rowOf(element, place.anchor);
  if (jump === "start") element.scrollTop = 0;
  else if (jump && jump !== "end") reveal(rowOf(element, jump.anchor));
  else if (jump || follows) element.scrollTop = element.scrollHeight;
  else if (row) {
    const drift = row.getBoundingClientRect().top - element.getBoundingClientRect().top - place.offset;
    // Setting it needlessly would cut a smooth scroll short.
    if (Math.abs(drift) >= 1) element.scrollTop += drift;
  }
  [transcript.jump, transcript.wasDrawnToTheEnd] = [null, transcript.isLatest];
  measure(transcript, element);
  if (jump || follows !== transcript.follows) update();
  fetchNear(transcript, element);
}

/** @param {Element | null} row */
function reveal(row) {
  const match = row?.querySelector(".best");
  (match ?? row)?.scrollIntoView({ block: match ? "center" : "start" });
}

/** @param {Transcript} transcript @param {HTMLElement} element */
function fetchNear(transcript, element) {
  transcript.keepUp({ top: element.scrollTop < NEAR_AN_END_PX, bottom: belowView(element) < NEAR_AN_END_PX });
}
