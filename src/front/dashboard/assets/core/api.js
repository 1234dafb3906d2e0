// Requests to the server.

/** @import { Problem } from "../types.js" */

export const MAX_BODY_BYTES = 2 << 20;
const RETRY_DELAYS = [250, 1000, 4000, 15000];

export class Refusal extends Error {
  /** @param {Problem} problem @param {number} status 0 if there was no answer */
  constructor(problem, status) {
    super(explain(problem));
    this.status = status;
  }

  /** Whether asking again may go better. */
  get isRetryable() {
    return this.status === 0 || this.status >= 500;
  }
}

/** @param {Problem} problem */
export function explain({ error, hint }) {
  return hint ? `${error}\n${hint}` : error;
}

/** @param {string} path @param {Record<string, string | number | boolean | string[] | null | undefined>} fields */
export function withQuery(path, fields) {
  const pairs = Object.entries(fields).flatMap(([name, values]) =>
    [values].flat().flatMap((value) => (value || value === 0 ? [[name, String(value)]] : [])),
  );
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

/**
 * It fails only with a `Refusal`.
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function api(path, method = "GET", body) {
  const noAnswer = () =>
    Promise.reject(new Refusal({ error: "raw did not answer", hint: "is the dashboard still running?" }, 0));
  const request = { method, headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`/api${path}`, request).catch(noAnswer);
  const isJson = response.headers.get("content-type")?.includes("json");
  const answer = await (isJson ? response.json() : response.text().then((error) => ({ error }))).catch(noAnswer);
  if (!response.ok) throw new Refusal(answer, response.status);
  return answer;
}

/**
 * How long to wait after this many failures in a row. Past the last delay, the request is repeated only when the feed
 * reports a change.
 * @param {number} failures
 */
export function retryDelay(failures) {
  return RETRY_DELAYS.at(failures - 1);
}
