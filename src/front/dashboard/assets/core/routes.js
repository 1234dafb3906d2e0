// The address, and the visit that goes with each entry of the browser's history.

import { withQuery } from "./api.js";
import { newVisit, state, update } from "./state.js";

const KEPT_VISITS = 20;

/** Takes up the entry that the browser is at. */
export function arrive() {
  const visit = state.visits.get(history.state) ?? newVisit();
  // The cookie has the token now, so it need not stay in the address or the history.
  const url = new URL(location.href);
  url.searchParams.delete("token");
  history.replaceState(visit.key, "", url);
  state.visits.delete(visit.key);
  state.visits.set(visit.key, visit);
  [...state.visits.keys()].slice(0, -KEPT_VISITS).forEach((key) => state.visits.delete(key));
  if (visit !== state.visit) Object.assign(state, { dialog: null, toast: null });
  update(() => Object.assign(state, { url, visit }));
}

/** @param {string} url */
export function navigate(url) {
  history.pushState(null, "", url);
  arrive();
}

/** Changes the address within the same visit. @param {string} url */
export function replace(url) {
  history.replaceState(history.state, "", url);
  arrive();
}

/** @param {string} name */
export function param(name) {
  return state.url.searchParams.get(name) ?? "";
}

/** @param {Record<string, string | number | null>} changes */
export function setParams(changes) {
  replace(withQuery(state.url.pathname, { ...Object.fromEntries(state.url.searchParams), ...changes }));
}
