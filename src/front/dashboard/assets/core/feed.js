// The server's news. A browser has only six connections to a host, so one tab listens and tells the others.

/** @import { Live } from "../types.js" */
import { withQuery } from "./api.js";
import { invalidate } from "./remote.js";
import { state, updateSoon } from "./state.js";

/** @typedef {{live: Live, changed: string[] | null}} News */

const RECONNECT_MS = 1000;
/** What a new tab says, to be told what is going on. */
const HELLO = "hello";
const channel = new BroadcastChannel("feed");

export function listen() {
  let isListener = false;
  channel.onmessage = ({ data }) => {
    if (data !== HELLO) receive(data);
    else if (isListener) channel.postMessage({ live: state.live, changed: [] });
  };
  channel.postMessage(HELLO);
  navigator.locks.request("feed", () => {
    isListener = true;
    connect(document.body.dataset.cursor);
    return new Promise(() => {});
  });
}

/** @param {string[] | null} changed the ids of sessions, or null if anything may have */
export function refresh(changed) {
  invalidate(changed);
  for (const { transcript } of state.visits.values()) {
    if (transcript && (changed?.includes(transcript.id) ?? true)) transcript.isStale = true;
  }
  state.visit.transcript?.keepUp();
  updateSoon();
}

/** @param {string} [since] without it, the first news is that anything may have changed */
function connect(since) {
  const source = new EventSource(withQuery("/api/events", { since }));
  source.onmessage = ({ data }) => {
    const { changed, turns, ...rest } = JSON.parse(data);
    for (const [id, turn] of Object.entries(turns)) {
      if (typeof turn.text !== "string") turn.text = state.live.turns[id].text + turn.text.added;
    }
    share({ live: { ...rest, turns, connection: "open" }, changed });
  };
  source.onerror = () => {
    // It has closed itself only if the server answered, and refused.
    const connection = source.readyState === EventSource.CLOSED ? "locked" : "down";
    source.close();
    share({ live: { connection, turns: {}, held: {}, import: null }, changed: [] });
    setTimeout(connect, RECONNECT_MS);
  };
}

/** @param {News} news */
function share(news) {
  channel.postMessage(news);
  receive(news);
}

/** @param {News} news */
function receive({ live, changed }) {
  const { transcript } = state.visit;
  const said = (transcript && state.live.turns[transcript.id]?.text) ?? "";
  if (transcript && changed?.includes(transcript.id) && !live.turns[transcript.id]?.text.startsWith(said))
    transcript.lastWords = said;
  state.live = live;
  refresh(changed);
}
