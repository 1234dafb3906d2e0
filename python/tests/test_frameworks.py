"""The real frameworks: their own suites, a kill in mid-turn, and the examples in the manual."""

import asyncio
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
from chat_model import INPUT_TOKENS
from claude_agent_sdk.testing import run_session_store_conformance
from langgraph.checkpoint.conformance import checkpointer_test, validate
from raw_sessions.claude import RawSessionStore
from raw_sessions.langgraph import RawSaver

PROGRAMS = Path(__file__).parent / "programs"
MANUAL = Path(__file__).resolve().parents[2] / "docs/python.md"
KILLED = -signal.SIGKILL


def test_the_claude_agent_sdks_suite(tmp_path):
    numbers = count()
    asyncio.run(run_session_store_conformance(lambda: RawSessionStore(tmp_path / str(next(numbers)))))
    # It makes one store to see which methods there are, and one for each contract that it does not skip.
    assert next(numbers) == 1 + 14


def test_langgraphs_suite(tmp_path):
    numbers = count()

    @checkpointer_test(name="RawSaver")
    async def make_saver():
        yield RawSaver(tmp_path / str(next(numbers)))

    results = asyncio.run(validate(make_saver)).results.values()
    assert [failure for result in results for failure in result.failures] == []
    assert sum(result.tests_passed for result in results) == 81


def check_in_raw(home, openai, source, requests, input_tokens):
    """The command finds the turn that was killed, prices the session, and continues it."""
    [session] = home.json("list")["sessions"]
    assert (session["source"], session["title"], session["workspace"]) == (source, "What is a wombat?", str(home.work))
    assert home.json("tree", session["id"])["branch_count"] == 1
    [found] = home.json("search", "numbat")["sessions"]
    assert found["session"] == session["id"]
    assert "And a numbat?" in [excerpt["text"] for excerpt in found["excerpts"]]
    [usage] = home.sql("SELECT count(*) AS n, sum(input_tokens) AS tokens, min(source) AS source FROM usage")
    assert usage == {"n": requests, "tokens": input_tokens, "source": source}
    assert home.sql("SELECT count(*) AS n FROM tool_calls WHERE tool LIKE '%look_up'")[0]["n"] >= 2

    openai.scripts["Sum it up."] = ["All quokkas."]
    assert home.raw("--resume", session["id"], "Sum it up.") == "All quokkas.\n"
    sent = json.dumps(openai.requests[-1])
    assert "wombat is a kind of quokka" in sent and "And a numbat?" in sent
    home.raw("sessions", "verify")


def script_the_zoo(openai):
    openai.scripts["What is a wombat?"] = [("look_up", {"word": "wombat"}), "A quokka."]
    openai.scripts["And a numbat?"] = [("look_up", {"word": "numbat"}), ("look_up", {"word": "crash"}), "That too."]
    openai.scripts["Go on."] = ["That too."]


def test_langgraph_is_killed_and_finishes_its_turn(home, openai):
    script_the_zoo(openai)
    program = [sys.executable, PROGRAMS / "with_langgraph.py"]
    assert home.run(*program, "What is a wombat?") == "A quokka.\n"
    home.run(*program, "And a numbat?", status=KILLED)
    assert home.run(*program, "--go-on") == "That too.\n"
    assert [message["role"] for message in openai.requests[-1]["messages"]] == [
        *("user", "assistant", "tool", "assistant"),
        *("user", "assistant", "tool", "assistant", "tool"),
    ]
    check_in_raw(home, openai, "langgraph", 5, 5 * INPUT_TOKENS)


def test_openai_agents_is_killed_and_goes_on(home, openai):
    script_the_zoo(openai)
    program = [sys.executable, PROGRAMS / "with_openai_agents.py"]
    assert home.run(*program, "What is a wombat?") == "A quokka.\n"
    home.run(*program, "And a numbat?", status=KILLED)
    assert home.run(*program, "Go on.") == "That too.\n"
    assert "numbat is a kind of quokka" in json.dumps(openai.requests[-1])
    # The SDK saves a call only with its result, so no store hears of the request for the call that killed it.
    check_in_raw(home, openai, "openai-agents", 4, 4 * INPUT_TOKENS)
    assert home.sql("SELECT min(cost_usd) AS cost FROM usage WHERE model = 'gpt-5'")[0]["cost"] > 0


@pytest.mark.parametrize("imports_local_files", [False, True])
def test_claude_is_killed_and_goes_on(home, openai, anthropic, imports_local_files):
    def look_up(word):
        return {"name": "mcp__zoo__look_up", "arguments": json.dumps({"word": word})}

    program = [sys.executable, PROGRAMS / "with_claude.py"]
    anthropic.replies += [look_up("wombat"), "A quokka.", look_up("numbat"), look_up("crash"), "That too."]
    assert home.run(*program, "What is a wombat?") == "A quokka.\n"
    if imports_local_files:
        assert home.json("import")["unchanged"] == 1
    else:
        shutil.rmtree(home.path / ".claude/projects")
    home.run(*program, "And a numbat?", status=KILLED)
    assert home.run(*program, "Go on.") == "That too.\n"
    assert "numbat is a kind of quokka" in json.dumps(anthropic.requests[-1])
    check_in_raw(home, openai, "claude-agent-sdk", 5, 5 * 9)
    assert home.sql("SELECT count(*) AS n FROM messages WHERE text = 'What is a wombat?'") == [{"n": 1}]


def examples_under(heading):
    section = MANUAL.read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"^```\w+\n(.*?)^```$", section, re.M | re.S)


@pytest.mark.parametrize(
    ("heading", "source"),
    [("LangGraph", "langgraph"), ("OpenAI Agents SDK", "openai-agents"), ("Claude Agent SDK", "claude-agent-sdk")],
)
def test_the_manual_continues_a_conversation_in_ten_lines(home, openai, anthropic, heading, source):
    install, program = examples_under(heading)
    assert len((install + program).splitlines()) <= 10
    # The environment has these packages already, so this shows that the line names them rightly.
    offline = {**home.env, "PIP_NO_INDEX": "1"}
    subprocess.run(install, shell=True, cwd=os.environ["RAW_WHEELS"], env=offline, check=True, capture_output=True)

    model = anthropic if source == "claude-agent-sdk" else openai
    for stop in ["Lyon", "Turin"]:
        openai.scripts["one more stop"] = [stop]
        anthropic.replies[:] = [stop]
        assert home.python(program).strip() == stop
    assert "Lyon" in json.dumps(model.requests[-1])
    [session] = home.json("list", "--source", source)["sessions"]
    assert session["turns"] == 2


def test_the_manuals_own_loop(home):
    [program] = examples_under("A loop of your own")
    home.python(program)
    assert home.python(program).splitlines() == [
        "8 messages to send next time",
        "Why did the build fail? 0.00265",
        "[{'calls': 2}]",
    ]


def test_the_package_imports_no_framework(home):
    modules = home.python("import sys, raw_sessions; print(*sys.modules)").split()
    assert {"agents", "anyio", "claude_agent_sdk", "langgraph", "langchain_core"}.isdisjoint(modules)
