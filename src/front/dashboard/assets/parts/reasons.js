// Why a session made a change: what the person had asked for, and what the agent said of it.

/** @import { Child } from "../core/dom.js" */
/** @import { Place, Reasons } from "../types.js" */
import { withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { dotted, localTime } from "../core/format.js";
import { faint, link } from "./common.js";

/** @param {Place} place */
export function placeOf({ session, delegated_run, anchor }) {
  return withQuery(`/sessions/${delegated_run ?? session}`, { anchor });
}

/** @param {Reasons} change @param {(string | false | undefined)[]} facts @param {Child} [more] */
export function reasons(change, facts, more) {
  const { title, created_at, source, delegated_run, prompt, go_ahead, reason } = change;
  return h(
    "div",
    { key: placeOf(change), class: "result change" },
    h("h2", {}, link(placeOf(change), title)),
    faint(dotted(localTime(created_at), delegated_run ? `${source} sub-agent` : source, ...facts)),
    prompt && h("blockquote", {}, prompt),
    go_ahead && faint(`Then: ${go_ahead}`),
    reason && faint(`Agent: ${reason}`),
    more,
  );
}
