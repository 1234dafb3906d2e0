// Added by `raw setup --brief`, and removed by `raw setup --no-brief`.
import { spawnSync } from "node:child_process";

const [program, ...args] = ["raw", "start-of-session"];

/** @param {string} cwd */
function readBrief(cwd) {
  return spawnSync(program, args, { cwd, encoding: "utf8", input: "", timeout: 10_000 }).stdout ?? "";
}

/** @param {{ on: (event: string, handler: (event: { systemPrompt: string }) => unknown) => void }} pi */
export default function (pi) {
  // It is read once for a session, as a system prompt that changed would miss the provider's cache.
  /** @type {string | undefined} */
  let brief;
  pi.on("session_start", () => void (brief = undefined));
  pi.on("before_agent_start", ({ systemPrompt }) => {
    brief ??= readBrief(process.cwd());
    return brief ? { systemPrompt: `${systemPrompt}\n\n${brief}` } : undefined;
  });
}
