// Added by `raw setup --brief`, and removed by `raw setup --no-brief`.
import { spawnSync } from "node:child_process";

const [program, ...args] = ["raw", "start-of-session"];

/** @param {string} cwd */
function readBrief(cwd) {
  return spawnSync(program, args, { cwd, encoding: "utf8", input: "", timeout: 10_000 }).stdout ?? "";
}

/** It is read once for a session, as a system prompt that changed would miss the provider's cache. */
const briefs = new Map();

/** @param {{ directory: string }} context */
export const RawBrief = async ({ directory }) => ({
  /** @param {{ sessionID?: string }} input @param {{ system: string[] }} output */
  async "experimental.chat.system.transform"({ sessionID }, { system }) {
    if (!sessionID) return;
    if (!briefs.has(sessionID)) briefs.set(sessionID, readBrief(directory));
    if (briefs.get(sessionID)) system.push(briefs.get(sessionID));
  },
});
