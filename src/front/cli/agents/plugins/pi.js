// Added by `raw setup`, and removed by `raw setup --undo`.
import { spawn } from "node:child_process";

const [program, ...args] = ["raw", "end-of-turn"];

/** @returns {Promise<unknown>} */
function importHistory() {
  return new Promise((done) => spawn(program, args, { stdio: "ignore" }).on("error", done).on("exit", done));
}

/** @param {{ on: (event: string, handler: () => Promise<void>) => void }} pi */
export default function (pi) {
  for (const event of ["agent_end", "session_shutdown"]) {
    pi.on(event, async () => void (await importHistory()));
  }
}
