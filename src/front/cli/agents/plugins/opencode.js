// Added by `raw setup`, and removed by `raw setup --undo`.
import { spawn } from "node:child_process";

const [program, ...args] = ["raw", "end-of-turn"];

/** @returns {Promise<unknown>} */
function importHistory() {
  return new Promise((done) => spawn(program, args, { stdio: "ignore" }).on("error", done).on("exit", done));
}

export const Raw = async () => ({
  /** @param {{ event: { type: string } }} input */
  async event({ event }) {
    if (event.type === "session.idle") await importHistory();
  },
});
