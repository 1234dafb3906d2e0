"""The real Claude Code and Codex write sessions, and the very next search finds what they said."""

import json
import os
import threading

import pytest
from agent_model import Model

COMMAND, OUTPUT = "expr 70000 + 4321", "74321"
CODEX_CONFIG = """
model_provider = "loopback"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features = {{ apps = false, plugins = false, daemon_auto_start = false, unbounded_connection_retries = false }}
model_providers.loopback = {{ name = "loopback", base_url = "{url}/v1", env_key = "MODEL_KEY" }}
"""


def claude(sandbox, url):
    """The commands that start and resume a session, and a call of the shell tool."""
    sandbox.env.update(ANTHROPIC_BASE_URL=url, ANTHROPIC_API_KEY="dummy", CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1")
    start = [os.environ["CLAUDE_BINARY"], "--allowed-tools", "Bash(expr *)", "-p"]
    return start, [*start, "--continue"], {"name": "Bash", "arguments": json.dumps({"command": COMMAND})}


def codex(sandbox, url):
    sandbox.env.update(MODEL_KEY="dummy")
    (sandbox.home / ".codex").mkdir()
    (sandbox.home / ".codex/config.toml").write_text(CODEX_CONFIG.format(url=url))
    start = [os.environ["CODEX_BINARY"], "exec", "--strict-config", "--skip-git-repo-check"]
    script = f"text(await tools.exec_command({json.dumps({'cmd': COMMAND})}))"  # the model is offered no direct call
    return start, [*start, "resume", "--last"], {"name": "exec", "input": script}


@pytest.fixture
def model():
    with Model() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("agent", [claude, codex])
def test_the_next_search_finds_a_finished_turn(sandbox, model, agent):
    start, resume, call = agent(sandbox, model.url)

    def turn(command, prompt, *replies):
        model.replies += replies
        done = sandbox.run(*command, prompt)
        assert (done.returncode, done.stdout.strip(), model.replies) == (0, replies[-1], []), done.stderr

    def found(word):
        [match] = sandbox.json("search", word)["sessions"]
        return match["session"]

    def said(session, role):
        return [item["text"] for item in sandbox.json("show", session)["items"] if item["role"] == role]

    def import_cleanly():
        report = sandbox.json("import")
        assert (report["skipped_records"], report["skipped"], report["failed"]) == (0, [], [])
        assert report.get("unknown_kinds", {}) == {}
        return report

    turn(start, "first prompt", "aardvark")
    import_cleanly()
    [first] = [session["id"] for session in sandbox.json()["sessions"]]

    turn(resume, "second prompt", call, "bandicoot")
    assert found("bandicoot") == first
    assert said(first, "user") == ["first prompt", "second prompt"]
    assert found(OUTPUT) == first

    turn(start, "third prompt", "capybara")
    assert found("capybara") != first
    import_cleanly()

    # The searches left that import nothing to read. An empty store reads every record.
    sandbox.env["XDG_STATE_HOME"] = str(sandbox.home / "empty")
    assert import_cleanly()["imported"] == 2
