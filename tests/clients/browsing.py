"""The dashboard in headless Chromium. A console error, or a request to another host, fails a test."""

import json
import os
import shutil
import subprocess
import uuid
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
DESKTOP, PHONE = {"width": 1280, "height": 760}, {"width": 390, "height": 760}
PATIENCE_MS = int(os.environ.get("RAW_BROWSER_PATIENCE_MS", "20000"))
expect.set_options(timeout=PATIENCE_MS)


def launch(playwright):
    return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


class Dashboard:
    def __init__(self, sandbox, browser):
        self.sandbox, self.faults, self.expects_refusals = sandbox, [], False
        self.start("0")
        self.context = browser.new_context(viewport=DESKTOP)
        self.context.set_default_timeout(PATIENCE_MS)
        self.context.on("console", self.on_console)
        self.context.on("weberror", lambda error: self.faults.append(error.error))
        self.context.on("request", lambda sent: sent.url.startswith((self.base, "file:")) or self.faults.append(sent))

    def start(self, port=None, flags=()):
        command = [self.sandbox.binary, "dashboard", "--port", port or self.base.rpartition(":")[2], "--no-open"]
        env, work = self.sandbox.env, self.sandbox.work
        self.server = subprocess.Popen([*command, *flags], env=env, cwd=work, stdout=subprocess.PIPE, text=True)
        self.base, self.token = self.server.stdout.readline().strip().split("/?")

    def stop(self):
        self.server.terminate()
        self.server.communicate()

    def restart(self, *flags):
        self.stop()
        self.start(flags=flags)

    def close(self):
        self.context.close()
        if self.server.returncode is None:
            self.stop()

    def on_console(self, message):
        is_refusal = message.text.startswith("Failed to load resource")
        if message.type == "error" and not (is_refusal and self.expects_refusals):
            self.faults.append(message.text)

    def open(self, path="/", viewport=DESKTOP):
        page = self.context.new_page()
        page.set_viewport_size(viewport)
        address = path if path.startswith("file:") else f"{self.base}{path}{'&' if '?' in path else '?'}{self.token}"
        page.goto(address)
        return page

    def open_latest(self, tab="", viewport=DESKTOP):
        return self.open(f"/sessions/{latest(self.sandbox)['id']}{tab}", viewport)


def latest(sandbox):
    return sandbox.json("--all")["sessions"][0]


def commit_all(sandbox, subject):
    script = 'git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm "$0"'
    done = sandbox.run("sh", "-c", script, subject)
    assert done.returncode == 0, done.stderr


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def prompt(page):
    return page.get_by_label("Prompt", exact=True)


def send(page, text):
    # What is typed behind a dialog that is still closing is lost.
    expect(page.locator("dialog[open]")).to_have_count(0)
    prompt(page).fill(text)
    button(page, "Send").click()


def items(page, role):
    return page.locator(f".item.{role}")


def expect_no_sideways_scroll(page):
    wide = """[...document.querySelectorAll("html, main, .scroller, .view, dialog")]
        .filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.tagName + each.className)"""
    assert page.evaluate(wide) == []


class Transcript:
    """A Claude Code history that a test writes, a record at a time."""

    def __init__(self, sandbox, start="2026-03-02T09:00:00", folder=None, model="claude-sonnet-4-5"):
        self.id, self.parent, self.model = str(uuid.uuid4()), None, model
        self.time, self.folder = datetime.fromisoformat(start).replace(tzinfo=UTC), str(folder or sandbox.work)
        self.path = sandbox.home / f".claude/projects/project/{self.id}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.lines = []

    def add(self, role, content, **message):
        own, self.time = str(uuid.uuid4()), self.time + timedelta(seconds=20)
        record = {"type": role, "uuid": own, "parentUuid": self.parent, "sessionId": self.id, "cwd": self.folder}
        message = {"role": role, "content": content, **message}
        self.lines.append(json.dumps({**record, "timestamp": self.time.isoformat(), "message": message}) + "\n")
        self.parent = own
        return self

    def user(self, text):
        return self.add("user", text)

    def assistant(self, *blocks):
        content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
        usage = {"input_tokens": 1234, "cache_read_input_tokens": 56789, "output_tokens": 321}
        return self.add("assistant", content, id=f"msg_{uuid.uuid4().hex}", model=self.model, usage=usage)

    def tool(self, name, output, **arguments):
        own = f"toolu_{uuid.uuid4().hex}"
        self.assistant({"type": "tool_use", "id": own, "name": name, "input": arguments})
        return self.add("user", [{"type": "tool_result", "tool_use_id": own, "content": output}])

    def turns(self, numbers):
        for n in numbers:
            self.user(f"prompt {n}").assistant(f"reply {n}")
        return self

    def save(self):
        with self.path.open("a") as file:
            file.write("".join(self.lines))
        self.lines.clear()
        return self
