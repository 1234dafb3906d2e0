// A session as its turns: beside a long conversation, and as a tab of its own.

/** @import { Details, Outline, Session, Turn } from "../types.js" */
/** @import { Transcript } from "../core/transcript.js" */
import { withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, dotted, grouped, localTime, numberOf } from "../core/format.js";
import { remote } from "../core/remote.js";
import { replace } from "../core/routes.js";
import { state, update } from "../core/state.js";
import { button, faint, fault, sheet } from "../parts/common.js";
import { runLink } from "../parts/item.js";
import { step } from "../parts/sidebar.js";

/** A shorter session needs no outline beside it. */
const LONG_TURNS = 5;
const hasRoom = matchMedia("(width >= 72rem)");
hasRoom.onchange = () => update();

/** @param {string} id @param {string} [at] the anchor to centre it on @returns {{data?: Outline, error?: Error}} */
function outlineOf(id, at) {
  return remote(withQuery(`/sessions/${id}/outline`, { at }), `outline ${id}`);
}

/** @param {Outline} outline @param {(turn: Turn) => import("../core/dom.js").Description} row */
function turnList({ turns, total }, row) {
  const first = turns.at(0);
  const last = turns.at(-1);
  /** @param {string} label @param {string} [anchor] or an item's number; with none, it shows the last turns */
  const centreOn = (label, anchor) =>
    button(label, () => update(() => (state.visit.outline.at = anchor)), {
      class: "more",
    });
  return [
    first && first.turn > 1 && [centreOn("First turns", "1"), " ", centreOn("Earlier turns", first.anchor)],
    h(
      "ul",
      { class: "rows", onkeydown: step },
      turns.map((turn) => h("li", { key: turn.anchor }, row(turn))),
    ),
    last && last.turn < total && [centreOn("Later turns", last.anchor), " ", centreOn("Last turns")],
  ];
}

/** @param {string} id @param {Details | undefined} details */
export function outlineTab(id, details) {
  const { data, error } = outlineOf(id, state.visit.outline.at);
  /** @param {Turn} turn */
  const row = ({ turn, anchor, prompt, created_at, tool_calls, files }) =>
    h(
      "a",
      { href: withQuery(`/sessions/${id}`, { anchor }) },
      h("span", {}, `${grouped(turn)}. ${prompt}`),
      h("small", {}, dotted(localTime(created_at), tool_calls > 0 && count(tool_calls, "call"), files.join(", "))),
    );
  const runs = details?.children ?? [];
  return sheet(
    "Outline",
    fault(error?.message),
    data && [faint(count(data.total, "turn")), turnList(data, row)],
    runs.length > 0 && [h("h2", {}, "Sub-agents"), runs.map(runLink)],
  );
}

/** @param {Session} session @param {Transcript} transcript */
export function outlineAside({ id, turns }, transcript) {
  if (turns < LONG_TURNS || !hasRoom.matches) return null;
  const { follows, place } = transcript.reader;
  const here = follows ? transcript.items.at(-1)?.anchor : place?.anchor;
  const centre = follows ? undefined : here;
  const shown = state.visit.outline;
  const { data } = here ? outlineOf(id, shown.place ? shown.at : centre) : {};
  const current = data?.turns.findLast(({ turn, anchor }) => turn === 1 || numberOf(anchor) <= numberOf(here ?? ""));
  const isOutside = data && (!current || (current === data.turns.at(-1) && current.turn < data.total));

  /** @param {Turn} turn */
  const row = (turn) => {
    /** @param {MouseEvent} event */
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      replace(href);
      transcript.goTo({ anchor: turn.anchor });
    };
    const href = withQuery(`/sessions/${id}`, { anchor: turn.anchor });
    const isCurrent = turn === current;
    const props = {
      href,
      onclick,
      title: turn.prompt,
      tabindex: turn === (current ?? data?.turns[0]) ? 0 : -1,
      "aria-current": isCurrent && "location",
    };
    return h("a", props, h("small", {}, grouped(turn.turn)), h("span", {}, turn.prompt));
  };
  /** It goes along with the reader, but otherwise stays where they have put it. @param {HTMLElement} aside */
  const after = (aside) => {
    if (here !== shown.place && (isOutside || !shown.place)) update(() => (shown.at = centre));
    if (current?.anchor !== shown.revealed) aside.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
    shown.place = here;
    shown.revealed = current?.anchor;
  };
  return h(
    "nav",
    { class: "outline", "aria-label": "Outline", after },
    h("h2", {}, count(data?.total ?? turns, "turn")),
    data && turnList(data, row),
  );
}
