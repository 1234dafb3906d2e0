// Which view each address shows, and what the whole page listens to.

/** @import { Child } from "./core/dom.js" */
import { Refusal } from "./core/api.js";
import { render } from "./core/dom.js";
import { onStorage } from "./core/drafts.js";
import { listen, refresh } from "./core/feed.js";
import { fetchWanted } from "./core/remote.js";
import { arrive, navigate } from "./core/routes.js";
import { drawWith, state, toast, update } from "./core/state.js";
import { frame, titled } from "./parts/frame.js";
import { inSession } from "./parts/heading.js";
import { changes } from "./views/changes.js";
import { commit } from "./views/commit.js";
import { file } from "./views/file.js";
import { home } from "./views/history.js";
import { importing } from "./views/import.js";
import { newSession } from "./views/new.js";
import { outlineTab } from "./views/outline.js";
import { search } from "./views/search.js";
import { conversation } from "./views/session.js";
import { tree } from "./views/tree.js";
import { usage } from "./views/usage.js";

/** @type {Record<string, () => {title: string, content: Child}>} */
const VIEWS = { "": home, sessions: home, new: newSession, search, stats: usage, file, commit, import: importing };
/** @type {Record<string, Parameters<typeof inSession>[1]>} */
const TABS = { "": conversation, outline: outlineTab, files: changes, tree };
const AGES_EVERY_MS = 30_000;

function draw() {
  const [, section, id, tab = ""] = state.url.pathname.split("/");
  const { title, content } = id ? inSession(id, TABS[tab]) : VIEWS[section]();
  const page = frame(content);
  // The server can be at work while the browser lays the page out.
  state.visit.transcript?.keepUp();
  fetchWanted();
  document.title = titled(title);
  render(/** @type {Element} */ (document.getElementById("app")), page);
}

// The second click of a double click must not repeat an action, or land on a button that the first one brought there.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !(/** @type {Element} */ (event.target).closest("button:not(.more), .button"))) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

addEventListener("click", (event) => {
  const link = /** @type {Element} */ (event.target).closest("a");
  const isPage = link?.origin === location.origin && !link.pathname.startsWith("/api/") && !link.hash;
  if (!link || !isPage || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  navigate(link.href);
});

addEventListener("keydown", (event) => {
  if (event.key !== "/" || /** @type {Element} */ (event.target).closest("input, textarea, select, dialog")) return;
  event.preventDefault();
  const box = /** @type {HTMLInputElement} */ (document.getElementById("query"));
  box.focus();
  box.select();
});

addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Refusal)) return;
  event.preventDefault();
  toast(event.reason.message, true);
});

addEventListener("popstate", arrive);
addEventListener("storage", onStorage);
// The feed cannot tell of a source file or a commit that has changed meanwhile.
document.addEventListener("visibilitychange", () => document.hidden || refresh(null));
setInterval(() => update(), AGES_EVERY_MS);

arrive();
drawWith(draw);
listen();
