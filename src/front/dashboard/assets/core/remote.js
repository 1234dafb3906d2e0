// The server's answers. A view names those that it shows, and they are fetched and kept current for as long as it does.

import { api, Refusal, retryDelay } from "./api.js";
import { state, updateSoon } from "./state.js";

/** @typedef {{data?: any, error?: Refusal, isStale: boolean, isBusy: boolean, failures: number}} Resource */

/** How many stay when no view shows them, so that Back has them at once. */
const KEPT = 40;
/** A question that took this long to answer waits three times as long before it is asked again. */
const REST_PER_WORK = 3;
const MAX_REST_MS = 2000;

/** Those that the render under way has named. @type {Set<string>} */
let wanted = new Set();

/**
 * With a `slot`, the answer that was last in it stands in until this one comes.
 * @param {string} path
 * @param {string} [slot]
 * @returns {{data?: any, error?: Refusal}}
 */
export function remote(path, slot) {
  const resource = state.resources.get(path) ?? { isStale: true, isBusy: false, failures: 0 };
  state.resources.delete(path);
  state.resources.set(path, resource);
  wanted.add(path);
  if (slot && (resource.data || resource.error)) state.slots.set(slot, resource);
  return (slot && state.slots.get(slot)) || resource;
}

/** Runs once the views have named all that they show. */
export function fetchWanted() {
  for (const [index, [path, resource]] of [...state.resources].reverse().entries()) {
    if (wanted.has(path) && resource.isStale && !resource.isBusy) load(path, resource);
    else if (index >= wanted.size + KEPT) state.resources.delete(path);
  }
  const kept = new Set(state.resources.values());
  state.slots.forEach((resource, slot) => kept.has(resource) || state.slots.delete(slot));
  wanted = new Set();
}

/** @param {string[] | null} changed the ids of sessions, or null if anything may have */
export function invalidate(changed) {
  for (const [path, resource] of state.resources) {
    const session = path.match(/^\/sessions\/([^/?]+)/)?.[1];
    if (!changed || (session ? changed.includes(session) : changed.length > 0)) resource.isStale = true;
  }
}

/** @param {string} path @param {Resource} resource */
async function load(path, resource) {
  Object.assign(resource, { isStale: false, isBusy: true });
  const start = performance.now();
  /** @type {number | undefined} */
  let rest;
  try {
    Object.assign(resource, { data: await api(path), error: undefined, failures: 0 });
    rest = Math.min((performance.now() - start) * REST_PER_WORK, MAX_REST_MS);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    rest = error.isRetryable ? retryDelay(++resource.failures) : undefined;
    resource.isStale ||= rest !== undefined;
    // What was read stays readable while the server is away.
    const isAway = error.isRetryable || error.status === 401;
    if (!isAway || !resource.data) Object.assign(resource, { data: undefined, error });
  }
  updateSoon();
  setTimeout(() => {
    resource.isBusy = false;
    if (resource.isStale) updateSoon();
  }, rest);
}
