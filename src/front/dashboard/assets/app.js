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
import { changedFiles, fileChanges } from "./views/files.js";
import { importing } from "./views/import.js";
import { home, newSession } from "./views/new.js";
import { outlineTab } from "./views/outline.js";
import { search } from "./views/search.js";
import { conversation } from "./views/session.js";
import { tree } from "./views/tree.js";
import { usage } from "./views/usage.js";

/** @type {Record<string, () => {title: string, content: Child}>} */
const VIEWS = { "": home, new: newSession, search, stats: usage, file: fileChanges, import: importing };
/** @type {Record<string, Parameters<typeof inSession>[1]>} */
const TABS = { "": conversation, outline: outlineTab, files: changedFiles, tree };
const AGES_EVERY_MS = 30_000;

function draw() {
  const [, section, id, tab = ""] = state.url.pathname.split("/");
  const { title, content } = section === "sessions" ? inSession(id, TABS[tab]) : VIEWS[section]();
  const page = frame(content);
  // The server can be at work while the browser lays the page out.
  state.visit.transcript?.keepUp();
  fetchWanted();
  document.title = titled(title);
  render(/** @type {Element} */ (document.getElementById("app")), page);
}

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
// The feed cannot tell of a folder that has come or gone meanwhile.
document.addEventListener("visibilitychange", () => document.hidden || refresh(null));
setInterval(() => update(), AGES_EVERY_MS);

arrive();
drawWith(draw);
listen();
