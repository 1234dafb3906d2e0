"""The real binary in a scratch home, against the strict model server."""

import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from agent_model import Model
from browsing import Dashboard, launch
from chat_model import ChatModel
from playwright.sync_api import sync_playwright
from scripted_model import ScriptedModel

ROOT = Path(__file__).resolve().parents[2]


class Sandbox:
    def __init__(self, home, url):
        self.binary = os.environ.get("RAW_BINARY", str(ROOT / "target/debug/raw"))
        self.url = url
        self.home, self.work, self.log = home, home / "work", home / "requests.jsonl"
        self.work.mkdir()
        self.env = {"HOME": str(home), "PATH": os.environ["PATH"]}
        model = {"method": "openai-chat-completions", "base_url": url, "model_id": "strict"}
        self.config = {"models": {"m": model}, "agents": {"a": {"model": "m"}}}
        self.configure()

    def configure(self, **agent):
        self.config["agents"]["a"].update(agent)
        (self.home / ".config/raw").mkdir(parents=True, exist_ok=True)
        (self.home / ".config/raw/config.json").write_text(json.dumps(self.config))

    def run(self, *command):
        return subprocess.run(
            command, env=self.env, cwd=self.work, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120
        )

    def raw(self, *args):
        done = self.run(self.binary, *args)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, *args):
        return json.loads(self.raw("sessions", "--json", *args))

    def history(self, session):
        return [item["text"] for item in self.json("show", session)["items"]]

    def requests(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()] if self.log.exists() else []


@pytest.fixture
def sandbox(tmp_path):
    script = os.environ.get("STRICT_MODEL", ROOT / "benches/tools/strict_model.py")
    command = [sys.executable, script, "--log", tmp_path / "requests.jsonl"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            sandbox = Sandbox(tmp_path, server.stdout.readline().strip())
            yield sandbox
        finally:
            server.terminate()
    assert [request["error"] for request in sandbox.requests() if request["error"]] == []


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def model():
    with serving(Model()) as server:
        yield server
    assert server.refusals == []


@pytest.fixture
def chat_model():
    with serving(ChatModel()) as server:
        yield server
    assert server.refusals == []


@pytest.fixture
def script(sandbox):
    """Has the sandbox use a model that gives these replies, in order."""
    with serving(ScriptedModel()) as server:
        sandbox.config["models"]["m"]["base_url"] = server.url
        sandbox.configure()
        yield server.replies


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def dashboard(sandbox, browser):
    dashboard = Dashboard(sandbox, browser)
    yield dashboard
    dashboard.close()
    assert dashboard.faults == []
