"""The installed wheel and the real `raw` binary in a scratch home, against scripted models on loopback."""

import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from raw_sessions import Store

ROOT = Path(__file__).resolve().parents[2]
# The scripted models are shared with the command's tests. That folder goes last, as it has an `agents` of its own.
sys.path.append(str(ROOT / "tests/clients"))

from agent_model import Model  # noqa: E402
from responses_model import ResponsesModel  # noqa: E402


class Home:
    def __init__(self, path):
        self.path, self.work = path, path / "work"
        self.work.mkdir()
        self.folder = path / ".local/state/raw"
        self.binary = os.environ.get("RAW_BINARY", str(ROOT / "target/debug/raw"))
        self.env = {"HOME": str(path), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

    def run(self, *command, status=0, stdin=""):
        done = subprocess.run(
            command, env=self.env, cwd=self.work, input=stdin, capture_output=True, text=True, timeout=60
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def python(self, code, *args, status=0):
        return self.run(sys.executable, "-c", code, *args, status=status)

    def start_python(self, code, *args):
        command = [sys.executable, "-c", code, *args]
        return subprocess.Popen(command, env=self.env, cwd=self.work, stdout=subprocess.PIPE, text=True)

    def raw(self, *args, **how):
        return self.run(self.binary, *args, **how)

    def json(self, *args):
        return json.loads(self.raw("sessions", "--json", *args))

    def sql(self, query):
        answer = self.json("sql", query)
        return [dict(zip(answer["columns"], row, strict=True)) for row in answer["rows"]]


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
    assert server.refusals == []


@pytest.fixture
def home(tmp_path, monkeypatch):
    home = Home(tmp_path)
    monkeypatch.chdir(home.work)
    monkeypatch.setenv("HOME", str(home.path))
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    return home


@pytest.fixture
def store(home):
    """The shared store of the scratch home."""
    with Store(home.folder) as store:
        yield store


@pytest.fixture
def openai(home):
    """The model of OpenAI's clients, and of `raw` itself."""
    with serving(ResponsesModel()) as server:
        url = f"{server.url}/v1"
        home.env.update(OPENAI_BASE_URL=url, OPENAI_API_KEY="dummy", OPENAI_AGENTS_DISABLE_TRACING="1")
        model = {"method": "openai-chat-completions", "base_url": url, "model_id": "strict"}
        (home.path / ".config/raw").mkdir(parents=True)
        config = {"models": {"m": model}, "agents": {"a": {"model": "m"}}}
        (home.path / ".config/raw/config.json").write_text(json.dumps(config))
        yield server


@pytest.fixture
def anthropic(home):
    with serving(Model()) as server:
        home.env.update(
            ANTHROPIC_BASE_URL=server.url, ANTHROPIC_API_KEY="dummy", CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1"
        )
        yield server


@pytest.fixture
def said(store):
    """The roles and texts on a session's active path, or on the path to a node."""
    return lambda session, node=None: [(it.message.role, it.message.text) for it in store.items(session, node)]
