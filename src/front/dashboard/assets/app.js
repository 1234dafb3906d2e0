// Which view each address shows.

import { newSession } from "./composer.js";
import { byId, emptyState, fill, h, navigate, Refused, report, withQuery } from "./page.js";
import { search } from "./search.js";
import { session } from "./session.js";
import { markCurrent, sidebar } from "./sidebar.js";
import { stats } from "./stats.js";
import { tree } from "./tree.js";

const queryBox = /** @type {HTMLInputElement} */ (byId("query"));
let leaving = new AbortController();

async function show() {
  leaving.abort();
  leaving = new AbortController();
  const [, section, id, part] = location.pathname.split("/");
  const view = { root: h("div", { className: "view" }), signal: leaving.signal, query: new URLSearchParams(location.search) };
  fill(byId("view"), view.root);
  document.title = "raw";
  document.body.classList.toggle("at-home", !section);
  if (document.activeElement !== queryBox) queryBox.value = view.query.get("q") ?? "";
  markCurrent();
  try {
    if (section === "sessions") await (part ? tree : session)(view, id);
    else await ({ search, stats }[section] ?? newSession)(view);
  } catch (error) {
    if (!(error instanceof Refused)) throw error;
    fill(view.root, emptyState("This cannot be shown", h("pre", {}, error.message), h("a", { href: "/" }, "Back to the sessions")));
  }
}

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  report(event.reason);
});
addEventListener("popstate", show);

addEventListener("click", (event) => {
  const link = /** @type {Element} */ (event.target).closest("a");
  const isPage = link?.origin === location.origin && !link.pathname.startsWith("/api/") && !link.hash;
  if (!link || !isPage || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  byId("view").focus();
  navigate(link.href);
});

addEventListener("keydown", (event) => {
  if (event.key !== "/" || /** @type {Element} */ (event.target).matches("input, textarea, select")) return;
  event.preventDefault();
  queryBox.select();
  queryBox.focus();
});

let typing = 0;
queryBox.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => navigate(withQuery("/search", { q: queryBox.value }), location.pathname === "/search"), 120);
});

// The cookie has the token now, so it need not stay in the address or the history.
const address = new URL(location.href);
address.searchParams.delete("token");
history.replaceState(null, "", address);
sidebar();
show();
