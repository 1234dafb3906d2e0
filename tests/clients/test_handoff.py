"""The real agents resume sessions that raw hands them, and their turns come back."""

import copy
import json
import os
import shlex
from pathlib import Path

import more_agents
import pytest
from agents import COMMAND, OUTPUT, ask, claude, codex, opencode, pi, run_opencode

AGENTS = ["claude-code", "codex", "opencode", "pi", "gemini"]
CALLS = {"claude-code": None, "codex": None, "opencode": {"description": "add"}, "pi": {}}
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


class Agent:
    """One of the agents, with the session that it was last handed."""

    def __init__(self, name, sandbox, models):
        # No agent is to find another's model among its variables.
        sandbox = copy.copy(sandbox)
        sandbox.env = dict(sandbox.env)
        model = models[name == "gemini"]
        self.name, self.sandbox, self.model = name, sandbox, model
        self.is_scripted = name in ("claude-code", "codex")
        if self.is_scripted:
            self.start, _, self.call = (claude if name == "claude-code" else codex)(sandbox, model.url)
        elif name == "gemini":
            more_agents.keep_on_loopback(sandbox, model.url)
            self.start, _ = more_agents.gemini(sandbox, model.url)
        else:
            self.start = (pi if name == "pi" else opencode)(sandbox)
        sandbox.env["PATH"] += f":{Path(os.environ['OPENCODE_BINARY']).parent}"

    def take(self, session):
        self.handed = self.sandbox.json("handoff", session, "--to", self.name)
        # What the printed command says after the program's name, to be given to its mode without a terminal.
        self.resume = shlex.split(self.handed["command"])[1:]

    def turn(self, prompt, *flags, with_call=False):
        """Returns the text of its last request."""
        if self.is_scripted:
            self.model.replies += [self.call] * with_call + [f"answer to {prompt}"]
            ask(self.sandbox, *self.start, *flags, *self.resume, prompt)
            assert self.model.replies == []
            return json.dumps(self.model.requests[-1], ensure_ascii=False)
        if self.name == "gemini":
            self.model.scripts[prompt] = [("run_shell_command", {"command": COMMAND})] * with_call + ["answer"]
            ask(self.sandbox, *self.start, prompt, *self.resume)
            return json.dumps(self.model.requests[-1], ensure_ascii=False)
        prompt += f"\nCALL bash {json.dumps({'command': COMMAND, **CALLS[self.name]})}" * with_call
        if self.name == "pi":
            done = self.sandbox.run(*self.start, *self.resume, "-p", prompt)
            assert (done.returncode, done.stderr) == (0, "")
        else:
            run_opencode(self.sandbox, self.start, prompt, *self.resume)
        return json.dumps(self.sandbox.requests()[-1]["body"], ensure_ascii=False)


@pytest.fixture
def models(model, chat_model):
    return model, chat_model


def begin(sandbox):
    sandbox.raw("aardvark 二\nCALL bash " + json.dumps({"command": "expr 50000 + 1234"}))
    return sandbox.json()["sessions"][0]["id"]


def prompts(sandbox, session):
    items = sandbox.json("show", session, "--limit", "1000")["items"]
    return [item["text"].split()[0] for item in items if item["role"] == "user"]


def requests_counted(sandbox):
    return sandbox.json("usage")["total"]["requests"]


def assert_is_all_there_is(sandbox, session):
    before = (sandbox.history(session), sandbox.json("usage")["total"])
    for flags in [[], ["--force"]]:
        report = sandbox.json("import", *flags)
        assert (report["imported"], report["updated"], report["failed"]) == (0, 0, [])
        assert report.get("unknown_kinds", {}) == {}
    assert [listed["id"] for listed in sandbox.json("--all")["sessions"]] == [session]
    assert (sandbox.history(session), sandbox.json("usage")["total"]) == before


@pytest.mark.parametrize("name", AGENTS)
def test_an_agent_resumes_a_handed_session_and_its_turns_come_back_once(sandbox, models, name):
    agent, session = Agent(name, sandbox, models), begin(sandbox)
    agent.take(session)
    request = agent.turn("bandicoot", with_call=True)
    assert [request.count(text) for text in ["aardvark 二", "51234", OUTPUT]] == [1, 1, 1]
    assert "handed-over" not in request
    assert (prompts(sandbox, session), requests_counted(sandbox)) == (["aardvark", "bandicoot"], 4)

    # It has all that there is, so it is not given another copy.
    first = agent.handed
    agent.take(session)
    assert (agent.handed["written"], agent.handed["id"]) == (False, first["id"])
    assert "bandicoot" in agent.turn("capybara")
    assert (prompts(sandbox, session), requests_counted(sandbox)) == (["aardvark", "bandicoot", "capybara"], 5)
    assert sum(OUTPUT in text for text in sandbox.history(session)) == 1
    assert_is_all_there_is(sandbox, session)


def test_one_conversation_passes_through_every_agent(sandbox, models):
    session, said = begin(sandbox), ["aardvark"]
    for name, prompt in zip(AGENTS, ["bandicoot", "capybara", "dormouse", "echidna", "ferret"], strict=True):
        agent = Agent(name, sandbox, models)
        agent.take(session)
        request = agent.turn(prompt, with_call=True)
        said.append(prompt)
        assert all(word in request for word in said)
        assert request.count(OUTPUT) == len(said) - 1
    sandbox.raw("--resume", session, "gecko")
    assert json.dumps(sandbox.requests()[-1]).count(OUTPUT) == 5
    assert prompts(sandbox, session) == [*said, "gecko"]
    assert [sandbox.json()["sessions"][0]["turns"], requests_counted(sandbox)] == [7, 13]
    assert_is_all_there_is(sandbox, session)


@pytest.mark.parametrize("name", ["claude-code", "codex", "gemini"])
def test_turns_come_back_once_after_the_agent_compacts(sandbox, models, name):
    agent, session = Agent(name, sandbox, models), begin(sandbox)
    agent.take(session)
    agent.turn("bandicoot")
    models[0].replies += ["the gist of it"] * agent.is_scripted
    if name == "gemini":
        more_agents.compress_gemini_always(sandbox)
        request = agent.turn("capybara")
    elif name == "codex":
        request = agent.turn("capybara", "-c", "model_auto_compact_token_limit=5")
    else:
        ask(agent.sandbox, *agent.start, *agent.resume, "/compact")
        request = agent.turn("capybara")
    assert "the gist of it" in request and "51234" not in request
    assert prompts(sandbox, session) == ["aardvark", "bandicoot", "capybara"]
    assert_is_all_there_is(sandbox, session)

    following = Agent("pi", sandbox, models)
    following.take(session)
    request = following.turn("dormouse")
    assert "the gist of it" in request and "capybara" in request and "51234" not in request
    assert prompts(sandbox, session) == ["aardvark", "bandicoot", "capybara", "dormouse"]


@pytest.mark.parametrize("name", AGENTS)
def test_an_awkward_history_in_an_awkward_folder_is_resumed(sandbox, models, name):
    # Claude Code shortens the name of its folder for a path of over 200 characters.
    sandbox.work = Path(f"{sandbox.home}/it's 二 😀 ".ljust(220, "x"))
    sandbox.work.mkdir()
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}
    calls = [{"type": "tool_use", "id": f"odd id/{n}", "name": "mcp.odd tool", "input": {}} for n in range(3)]
    results = [
        {"type": "tool_result", "tool_use_id": "odd id/1", "content": "it broke", "is_error": True},
        {"type": "tool_result", "tool_use_id": "odd id/0", "content": [image]},
    ]
    messages = [
        ("user", [{"type": "text", "text": "aardvark"}, image]),
        ("assistant", [{"type": "thinking", "thinking": "Hm.", "signature": "foreign-signature"}, *calls]),
        ("user", results),
        ("user", "? bandicoot"),
    ]
    session = "aaaaaaaa-0000-4000-8000-000000000001"
    shared = {"sessionId": session, "cwd": str(sandbox.work), "timestamp": "2026-01-01T00:00:00Z"}
    records = [
        {**shared, "type": role, "uuid": f"u{n}", "parentUuid": f"u{n - 1}", "message": {"role": role, "content": said}}
        for n, (role, said) in enumerate(messages)
    ]
    (sandbox.home / "old.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    sandbox.json("import", str(sandbox.home / "old.jsonl"))

    agent = Agent(name, sandbox, models)
    agent.take(session)
    assert agent.handed["left_out"]["reasoning"] == 1
    request = agent.turn("capybara")
    assert all(text in request for text in ["aardvark", "it broke", "bandicoot"]) and "foreign-signature" not in request
    assert prompts(sandbox, session) == ["aardvark", "?", "capybara"]
    assert_is_all_there_is(sandbox, session)
    if name in ("claude-code", "pi", "gemini"):
        # The agent's own list of this folder's sessions has it.
        agent.resume = ["--resume", "latest"] if name == "gemini" else ["--continue"]
        assert "capybara" in agent.turn("dormouse")
