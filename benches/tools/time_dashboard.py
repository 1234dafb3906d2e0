#!/usr/bin/env python3
"""Time the dashboard in headless Chromium, on a synthetic history.

    time_dashboard.py RAW [--sessions N] [--long-turns N] [--home FOLDER]

It needs Playwright, and chromium on PATH. Each time ends when the frame that shows the result has been drawn.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

RUNS, IDLE_SECONDS = 15, 60
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# Notes when an element that matches, and has the text, has been drawn inside the window.
WATCH = """([selector, text]) => {
  window.drawnAt = new Promise((resolve) => {
    const isShown = (each) => {
      const { top, bottom } = each.getBoundingClientRect();
      return each.textContent.includes(text) && bottom > 0 && top < innerHeight;
    };
    const observer = new MutationObserver(() => {
      if (![...document.querySelectorAll(selector)].some(isShown)) return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => resolve(performance.timeOrigin + performance.now())));
    });
    observer.observe(document, { childList: true, subtree: true });
  });
}"""
DRAWN = "async () => await drawnAt - performance.timeOrigin"
FIRST_PAINT = """new Promise((resolve) => new PerformanceObserver((seen) => {
  seen.getEntriesByName("first-contentful-paint").forEach((paint) => resolve(paint.startTime));
}).observe({ type: "paint", buffered: true }))"""


class Bench:
    def __init__(self, raw: Path, home: Path, browser: Browser) -> None:
        self.raw, self.home = raw.resolve(), home
        self.environment = {"HOME": str(home), "PATH": "/usr/bin:/bin"}
        self.long: str = json.loads((home / "manifest.json").read_text())["long_session"]
        self.context = browser.new_context(viewport={"width": 1280, "height": 800})
        self.url = ""

    def run(self, *args: str) -> str:
        command = [str(self.raw), *args]
        return subprocess.run(
            command, env=self.environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True
        ).stdout

    def open(self, path: str, shown: str) -> Page:
        page = self.context.new_page()
        self.context.new_cdp_session(page).send("Network.clearBrowserCache")
        page.add_init_script(f"({WATCH})({json.dumps([shown, ''])})")
        page.wait_for_timeout(1000)  # for the tab's own process to start
        page.goto(self.url.replace("/?", f"{path}{'&' if '?' in path else '?'}"))
        page.evaluate("drawnAt")
        return page

    def load(self, path: str, shown: str, moment: str) -> float:
        """From the start of the navigation, in a new tab with nothing cached."""
        page = self.open(path, shown)
        elapsed: float = page.evaluate(moment)
        page.close()
        return elapsed

    def deep_word(self) -> tuple[str, str]:
        """Words whose first hit in the long session lies in its middle third, and that hit's anchor."""
        turns = json.loads(self.run("sessions", "outline", self.long, "--json"))["turns"]
        numbers = [int(turn["anchor"].partition("-")[0]) for turn in turns]
        for turn in turns[len(turns) // 2 :]:
            words = " ".join([word for word in turn["prompt"].split() if word.isalpha()][:12] or ["none"])
            page = json.loads(self.run("sessions", "search", "--scope", "all", "--json", "--", words))
            for hit in (found["excerpts"][0] for found in page["sessions"] if found["session"] == self.long):
                if numbers[len(numbers) // 3] < int(hit["anchor"].partition("-")[0]) < numbers[len(numbers) * 2 // 3]:
                    return words, hit["anchor"]
        raise SystemExit("no words lead to the middle of the long session")

    def open_hit(self, words: str, anchor: str) -> float:
        """From the click on an excerpt."""
        page = self.open(f"/search?q={words}", "a.excerpt")
        page.wait_for_timeout(500)
        page.evaluate(WATCH, [".hit mark", ""])
        click = "async (link) => { const start = performance.now(); link.click(); "
        elapsed: float = page.locator(f'a.excerpt[href*="{anchor}"]').evaluate(
            click + "return await drawnAt - performance.timeOrigin - start }"
        )
        page.close()
        return elapsed

    def turn_appears(self, page: Page) -> float:
        """From the start of the command that makes the turn, to its result on the page."""
        page.wait_for_timeout(700)
        word = f"turn{time.time_ns()}"
        page.evaluate(WATCH, [".tool_result", word])
        start = time.time() * 1000
        self.run("--resume", self.long, "--shell", f"echo {word}")
        drawn: float = page.evaluate("drawnAt")
        return drawn - start

    def all(self) -> None:
        for name, path, shown in [
            ("the list", "/", ".group a"),
            ("the long session", f"/sessions/{self.long}", ".item"),
        ]:
            report(f"{name}, first contentful paint", partial(self.load, path, shown, FIRST_PAINT))
            report(f"{name}, drawn", partial(self.load, path, shown, DRAWN))
        words, anchor = self.deep_word()
        report(f"opening a hit at item {anchor.partition('-')[0]}", lambda: self.open_hit(words, anchor))
        page = self.open(f"/sessions/{self.long}", ".item")
        report("a turn from another process", lambda: self.turn_appears(page))
        page.wait_for_timeout(3000)
        requests: list[str] = []
        page.on("request", lambda request: requests.append(request.url))
        page.wait_for_timeout(IDLE_SECONDS * 1000)
        print(f"requests of a page that is idle for {IDLE_SECONDS} s: {len(requests)}")


def report(name: str, measure: Callable[[], float]) -> None:
    times = [measure() for _ in range(RUNS)]
    print(f"{name}: {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("raw", type=Path)
    parser.add_argument("--sessions", default="5000")
    parser.add_argument("--long-turns", default="20000")
    parser.add_argument("--home", type=Path, help="keep the history here, and use it again if it is there")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        home = args.home or Path(scratch)
        if not (home / "manifest.json").exists():
            size = ["--sessions", args.sessions, "--long-turns", args.long_turns]
            subprocess.run([sys.executable, Path(__file__).with_name("make_corpus.py"), home, *size], check=True)
        bench = Bench(args.raw, home, playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET))
        bench.run("sessions", "import")
        command = [str(bench.raw), "dashboard", "--port", "0", "--no-open"]
        with subprocess.Popen(command, env=bench.environment, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                bench.url = server.stdout.readline().strip()
                bench.all()
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
