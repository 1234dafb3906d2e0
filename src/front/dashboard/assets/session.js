// One session: its heading, its transcript as it grows, and its running turn.

import { composer } from "./composer.js";
import { api, button, count, emptyState, expiry, explain, fill, h, navigate, poll, Refused, sessionsChanged, toast, withQuery } from "./page.js";

/**
 * @typedef {import("./page.js").Session} Session
 * @typedef {{running: boolean, text: string, activity: string, problem: import("./page.js").Problem | null,
 *   approval: {id: string, tool: string, arguments: string} | null}} Run
 * @typedef {{session: Session, run: Run | null, children: Session[], attachments: string[], past_retention: boolean,
 *   warnings: string[], resume: {agent: string, command: string}[]}} State
 * @typedef {{anchor: string, html: string, more_chars: number}} Item
 */

/**
 * The title, the expiry with its pin, and what can be done to a session.
 * @param {State} state
 * @param {() => void} changed
 */
export function heading({ session, children, attachments, past_retention, warnings, resume }, changed) {
  const path = `/sessions/${session.id}`;
  /** @param {object} body */
  const change = async (body) => {
    await api(path, { method: "PATCH", body });
    sessionsChanged();
    changed();
  };
  const rename = () => {
    const title = prompt("New title", session.title);
    return title && change({ title });
  };
  const pin = () => {
    const wouldExpire = session.pinned && past_retention;
    return (!wouldExpire || confirm("Unpinned, this session expires at once and is deleted. Unpin it?")) && change({ pinned: !session.pinned });
  };
  const remove = async () => {
    if (!confirm(`Delete ${session.pinned ? "the pinned session " : ""}“${session.title}” for good?`)) return;
    await api(path, { method: "DELETE" });
    navigate("/");
    sessionsChanged();
  };
  const commands = [`raw --resume ${session.short_id}`, ...resume.map((offer) => offer.command)].map((command) => {
    const copy = () => navigator.clipboard.writeText(command).then(() => toast("Copied."));
    return Object.assign(button(command, copy, "command"), { title: "Copy this command" });
  });
  /** @param {string} label @param {string} href */
  const tab = (label, href) => h("a", { href, ariaCurrent: location.pathname === href ? "page" : null }, label);
  const formats = Object.entries({ html: "HTML", md: "Markdown", json: "JSON" });
  const related = [
    ...(session.parent ? [h("a", { href: `/sessions/${session.parent}` }, "↑ Parent session")] : []),
    ...children.map((child) => h("a", { href: `/sessions/${child.id}` }, `↳ ${child.title} (${child.run_state})`)),
    ...attachments.map((name) => h("a", { href: withQuery(`/api${path}/content`, { attachment: name }), target: "_blank" }, name)),
  ];

  document.title = `${session.title} · raw`;
  return h(
    "header",
    { className: "heading" },
    h("h1", {}, session.title),
    h("p", { className: "faint" }, h("span", {}, session.workspace), ...commands),
    ...warnings.map((warning) => h("p", { className: "problem" }, warning)),
    related.length > 0 && h("p", { className: "related" }, ...related),
    h(
      "div",
      { className: "actions" },
      h("nav", { ariaLabel: "Views" }, tab("Transcript", path), tab("Tree", `${path}/tree`)),
      h("span", { className: "faint" }, expiry(session)),
      !session.parent && button(session.pinned ? "Unpin" : "Pin", pin),
      button("Rename", rename),
      h(
        "details",
        { className: "menu" },
        h("summary", { className: "button" }, "Export"),
        h("div", {}, ...formats.map(([format, label]) => h("a", { href: `/api${path}/export?format=${format}`, download: "" }, label))),
      ),
      button("Delete", remove, "danger"),
    ),
  );
}

/** The items on screen, which always run without a gap up to the newest. */
class Transcript {
  list = h("div", { className: "items" });
  /** @type {string | null} */
  olderCursor = null;
  /** @type {Promise<void> | null} */
  loading = null;
  /** @type {Map<Element, string>} */
  sources = new Map();

  /** @param {string} path @param {string | null} node @param {HTMLElement} scroller @param {AbortSignal} signal */
  constructor(path, node, scroller, signal) {
    this.path = path;
    this.node = node;
    this.scroller = scroller;
    this.signal = signal;
  }

  /** @param {string | null} before @returns {Promise<{items: Item[], next_cursor: string | null}>} */
  page(before) {
    return api(withQuery(`${this.path}/history`, { node: this.node, before }), { signal: this.signal });
  }

  /** @param {Item} item */
  draw({ anchor, html, more_chars }) {
    // The server has escaped all stored text, and the page's policy would stop any script besides.
    const article = /** @type {Element} */ (h("template", { innerHTML: html }).content.firstElementChild);
    const whole = h("a", { href: withQuery(`/api${this.path}/content`, { anchor }), target: "_blank", className: "whole" });
    if (more_chars) (article.querySelector(".card") ?? article).append(fill(whole, `Open all of it (${count(more_chars, "more character")})`));
    this.sources.set(article, html);
    return article;
  }

  /** Takes in the newest page, keeping the items that are the same, and so whether they are open. */
  async loadNewest() {
    await this.loading;
    const { items, next_cursor } = await this.page(null);
    const old = [...this.list.children];
    const start = old.findIndex((article) => article.id === `i${items[0].anchor}`);
    const differs = items.findIndex((item, index) => this.sources.get(old[start + index]) !== item.html);
    const kept = start < 0 ? 0 : differs < 0 ? items.length : differs;
    if (start < 0) this.olderCursor = next_cursor;
    for (const article of old.slice(Math.max(start, 0) + kept)) {
      this.sources.delete(article);
      article.remove();
    }
    this.list.append(...items.slice(kept).map((item) => this.draw(item)));
  }

  loadOlder() {
    const load = async () => {
      const { items, next_cursor } = await this.page(this.olderCursor);
      const fromEnd = this.scroller.scrollHeight - this.scroller.scrollTop;
      this.list.prepend(...items.map((item) => this.draw(item)));
      this.scroller.scrollTop = this.scroller.scrollHeight - fromEnd;
      this.olderCursor = next_cursor;
    };
    return (this.loading ??= load().finally(() => (this.loading = null)));
  }

  async fillAbove() {
    while (this.olderCursor && this.scroller.scrollTop < 600) await this.loadOlder();
  }

  /** @param {string} anchor */
  async reveal(anchor) {
    while (!document.getElementById(`i${anchor}`) && this.olderCursor) await this.loadOlder();
    const hit = document.getElementById(`i${anchor}`);
    hit?.classList.add("hit");
    hit?.querySelector(".card")?.setAttribute("open", "");
    hit?.scrollIntoView({ block: "start" });
  }
}

/**
 * @param {string} path
 * @param {State} state
 * @param {() => void} changed
 */
function liveTurn(path, { session, run }, changed) {
  /** @param {string} action @param {object} body */
  const post = (action, body) => () => api(`${path}/${action}`, { method: "POST", body }).finally(changed);
  if (run?.approval) {
    const { id, tool, arguments: given } = run.approval;
    const answers = [button("Allow", post("approval", { id, allow: true }), "primary"), button("Refuse", post("approval", { id, allow: false }))];
    return [h("div", { className: "approval" }, h("b", {}, `May ${tool} run this?`), h("pre", {}, given), ...answers, button("Stop", post("stop", {})))];
  }
  if (run?.running) return [h("span", { className: "pulse" }, `${run.activity}…`), button("Stop", post("stop", {}))];
  if (session.busy) return [h("span", { className: "pulse" }, run ? "Held by a background job or another process." : "Open in another process. You can go on here once it is released.")];
  return [run?.problem && h("pre", { className: "problem" }, explain(run.problem))];
}

/**
 * @param {import("./page.js").View} view
 * @param {string} id
 */
export async function session({ root, signal, query }, id) {
  const [path, node, anchor] = [`/sessions/${id}`, query.get("node"), query.get("anchor")];
  const [top, streaming, status] = [h("div", {}), h("p", { className: "streaming" }), h("div", { className: "status", role: "status" })];
  const scroller = h("div", { className: "scroller", tabIndex: 0, ariaLabel: "Transcript" });
  const transcript = new Transcript(path, node, scroller, signal);
  const { form, submit } = composer(`draft ${id}`, async (body) => {
    await api(`${path}/turns`, { method: "POST", body });
    scroller.scrollTop = scroller.scrollHeight;
    refresh();
  });
  const earlier = h("p", { className: "status" }, "The conversation up to this turn.", h("a", { href: path }, "Go to the latest"));
  fill(root, top, fill(scroller, h("div", { className: "transcript" }, transcript.list, streaming)), h("footer", {}, ...(node ? [earlier] : [status, form])));

  /** @type {Record<string, string>} */
  const seen = {};
  /** @param {string} part @param {unknown} now */
  const hasChanged = (part, now) => seen[part] !== (seen[part] = JSON.stringify(now));

  async function update() {
    /** @type {State} */
    const state = await api(path, { signal });
    const { session, run } = state;
    const follows = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;
    if (hasChanged("heading", [session.title, expiry(session), state.children, state.attachments])) fill(top, heading(state, () => refresh()));
    if (hasChanged("items", [session.bytes, session.active_leaf, session.busy])) await transcript.loadNewest();
    if (hasChanged("status", [session.busy, { ...run, text: "" }])) fill(status, ...liveTurn(path, state, () => refresh()));
    streaming.textContent = run?.text ?? "";
    submit.disabled = run ? run.running : session.busy;
    if (follows) scroller.scrollTop = scroller.scrollHeight;
    return run?.running ? 150 : session.busy ? 500 : 1500;
  }

  await update();
  if (anchor) await transcript.reveal(anchor);
  const refresh = poll(signal, () =>
    update().catch((error) => {
      if (!(error instanceof Refused && error.status === 404)) throw error;
      fill(root, emptyState("This session is gone", h("p", {}, "It was deleted, or it expired."), h("a", { href: "/" }, "Back to the sessions")));
      return 2 ** 27;
    }),
  );
  scroller.onscroll = () => transcript.fillAbove();
  await transcript.fillAbove();
}
