#!/usr/bin/env python3
"""Time the dashboard's first page in headless Chromium, until the log has been drawn.

    time_first_page.py RAW HOME

HOME has the history, which must have been imported. This speaks to Chromium directly, because Playwright follows every
request, and on two cores that takes half as long as the page itself.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from typing import IO, Any

from time_dashboard import DRAWN, QUIET, WATCH, report


class Chromium:
    """The DevTools protocol on a pair of pipes, where a NUL ends each message."""

    def __init__(self, commands: IO[bytes], replies: IO[bytes]) -> None:
        self.commands, self.replies = commands, replies
        self.unread = b""

    def ask(self, method: str, tab: str | None = None, **params: object) -> Any:
        command = {"id": 1, "method": method, "params": params, **({"sessionId": tab} if tab else {})}
        self.commands.write(json.dumps(command).encode() + b"\0")
        while True:
            while b"\0" not in self.unread:
                self.unread += self.replies.read(1 << 16) or sys.exit("Chromium has ended")
            message, self.unread = self.unread.split(b"\0", 1)
            if "id" in (reply := json.loads(message)):
                return reply["result"]

    def load(self, url: str, *, is_first_visit: bool) -> float:
        target = self.ask("Target.createTarget", url="about:blank")["targetId"]
        tab = self.ask("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
        if is_first_visit:
            self.ask("Network.clearBrowserCache", tab)
        self.ask("Page.enable", tab)
        self.ask("Page.addScriptToEvaluateOnNewDocument", tab, source=f"({WATCH})(['.day', ''])")
        time.sleep(1)  # for the tab's own process to start
        self.ask("Page.navigate", tab, url=url)
        time.sleep(1)
        drawn: float = self.ask("Runtime.evaluate", tab, expression=f"({DRAWN})()", awaitPromise=True)["result"][
            "value"
        ]
        self.ask("Target.closeTarget", targetId=target)
        return drawn


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    serve = [sys.argv[1], "dashboard", "--port", "0", "--no-open"]
    with (
        tempfile.TemporaryDirectory() as profile,
        subprocess.Popen(serve, env={"HOME": sys.argv[2]}, stdout=subprocess.PIPE, text=True) as server,
    ):
        options = ["--headless", "--window-size=1280,800", "--remote-debugging-pipe", f"--user-data-dir={profile}"]
        options += ["--no-sandbox"] * (os.geteuid() == 0)
        # Chromium expects its pipes as the descriptors 3 and 4.
        browse = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", *options, *QUIET]
        environment = {"HOME": profile, "PATH": os.environ["PATH"]}
        with subprocess.Popen(browse, 0, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as browser:
            try:
                assert server.stdout and browser.stdin and browser.stdout
                chromium, url = Chromium(browser.stdin, browser.stdout), server.stdout.readline().strip()
                report("a first visit", partial(chromium.load, url, is_first_visit=True))
                report("a later visit", partial(chromium.load, url, is_first_visit=False))
                chromium.ask("Browser.close")
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
