// Drawing the page, and what the whole page listens to.

import { Refusal } from "./core/api.js";
import { render } from "./core/dom.js";
import { onStorage } from "./core/drafts.js";
import { listen, refresh } from "./core/feed.js";
import { fetchWanted } from "./core/remote.js";
import { arrive, navigate } from "./core/routes.js";
import { drawWith, state, toast, update } from "./core/state.js";
import { frame, titled } from "./parts/frame.js";
import { home } from "./views/history.js";

const AGES_EVERY_MS = 30_000;
/** Each module is a request, so those of the other views wait this long for the first page to be drawn. */
const OTHER_VIEWS_AFTER_MS = 500;

/** @type {typeof import("./views/index.js") | undefined} */
let otherViews;

async function loadOtherViews() {
  otherViews ??= await import("./views/index.js");
}

const isAtFirstPage = () => ["/", "/sessions"].includes(state.url.pathname);

function draw() {
  const view = isAtFirstPage() ? home() : otherViews?.viewAt(state.url.pathname);
  if (!view) return void loadOtherViews().then(() => update());
  const { title, content } = view;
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
setTimeout(loadOtherViews, OTHER_VIEWS_AFTER_MS);
listen();
