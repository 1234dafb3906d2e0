"""The real agents resume transcripts that raw has put back, and run the hook that `raw setup` installs."""

import json
import shutil
import time

import more_agents
import pytest
from agents import OUTPUT, ask, opencode, run_opencode
from test_handoff import Agent, assert_is_all_there_is, prompts, requests_counted

FOLDERS = {
    "claude-code": ".claude/projects",
    "codex": ".codex/sessions",
    "gemini": ".gemini/tmp",
    "pi": ".pi/agent/sessions",
    "qwen": ".qwen/projects",
    "opencode": ".local/share/opencode",
}
RESUME = {"claude-code": "--resume", "codex": "resume", "gemini": "--resume", "pi": "--session"}


def start(name, sandbox, model, chat_model):
    agent = Agent(name, sandbox, (model, chat_model))
    agent.resume = []
    return agent


def files_of(sandbox, name):
    return {path: path.read_bytes() for path in (sandbox.home / FOLDERS[name]).rglob("*.jsonl")}


@pytest.mark.parametrize("is_moved", [False, True])
@pytest.mark.parametrize("name", RESUME)
def test_an_agent_resumes_a_restored_session_under_its_old_id(sandbox, model, chat_model, name, is_moved):
    agent = start(name, sandbox, model, chat_model)
    agent.turn("aardvark", with_call=True)
    sandbox.json("import")
    session, files = sandbox.json()["sessions"][0]["id"], files_of(sandbox, name)
    shutil.rmtree(sandbox.home / FOLDERS[name])
    if is_moved:
        old, sandbox.work = sandbox.work, sandbox.work.rename(sandbox.home / "moved")
        agent.sandbox.work = sandbox.work
        sandbox.json("move", str(old), str(sandbox.work))

    sandbox.json("restore", "--missing", "--yes")
    assert list(files_of(sandbox, name).values()) == list(files.values())
    assert_is_all_there_is(sandbox, session)
    if is_moved and name == "pi":
        # Without a terminal, pi refuses a session whose recorded folder is gone.
        old.mkdir()
    agent.resume = [RESUME[name], session]
    request = agent.turn("bandicoot")
    assert "aardvark" in request and request.count(OUTPUT) == 1
    assert (prompts(sandbox, session), requests_counted(sandbox)) == (["aardvark", "bandicoot"], 3)
    assert_is_all_there_is(sandbox, session)


def wait_for_hook(sandbox):
    """Catching up is off, so these commands import nothing themselves."""
    query = "SELECT count(*) FROM messages WHERE role = 'assistant'"
    for _ in range(300):
        if sandbox.json("sql", query)["rows"] != [[0]] and sandbox.json("stats")["originals"]:
            return
        time.sleep(0.1)
    pytest.fail("no hook imported the turn")


@pytest.mark.parametrize("name", FOLDERS)
def test_after_setup_a_transcript_that_no_command_saw_is_kept(sandbox, model, chat_model, name):
    if name == "qwen":
        more_agents.keep_on_loopback(sandbox, chat_model.url)
        command, _ = more_agents.qwen(sandbox, chat_model.url)
        chat_model.scripts["aardvark"] = ["answer"]
    elif name == "opencode":
        command = opencode(sandbox)[:1]
    else:
        agent = start(name, sandbox, model, chat_model)
    sandbox.config["sessions"] = {"catch_up": False}
    sandbox.configure()
    (sandbox.home / ".claude").mkdir()
    assert name in json.loads(sandbox.raw("setup", "--json"))["agents"]

    if name == "qwen":
        ask(sandbox, *command, "aardvark")
    elif name == "opencode":
        run_opencode(sandbox, command, "aardvark")
    else:
        agent.turn("aardvark")
    wait_for_hook(sandbox)
    files = files_of(sandbox, name)
    shutil.rmtree(sandbox.home / FOLDERS[name])

    [session] = [listed["id"] for listed in sandbox.json("--all")["sessions"]]
    assert prompts(sandbox, session) == ["aardvark"]
    if name != "opencode":
        sandbox.json("restore", session)
        [(path, restored)] = files_of(sandbox, name).items()
        # An agent may add a last record of its own after its hooks have run.
        assert files[path].startswith(restored) and b"aardvark" in restored


TEXTS = ["\ttab \u4e8c\n\n", "no end", "a\r\nb\r\n", "x" * 3000 + "\n", "line\n" * 2500]
READS = {"claude-code": ("Read", "file_path"), "gemini": ("read_file", "file_path"), "pi": ("read", "path")}


@pytest.mark.parametrize("name", [*READS, "opencode"])
def test_what_an_agent_read_is_recovered_exactly_or_is_not_called_whole(sandbox, model, chat_model, name):
    agent = start(name, sandbox, model, chat_model)
    tool, field = READS.get(name, ("read", "filePath"))
    sandbox.json("import")
    whole = []
    for number, text in enumerate(TEXTS):
        path = sandbox.work / f"{number}.txt"
        path.write_bytes(text.encode())
        arguments = {field: str(path)}
        if name == "claude-code":
            model.replies += [{"name": tool, "arguments": json.dumps(arguments)}]
            agent.turn("read")
        elif name == "gemini":
            chat_model.scripts[f"read{number}"] = [(tool, arguments), "answer"]
            ask(agent.sandbox, *agent.start, f"read{number}")
        else:
            agent.turn(f"read\nCALL {tool} {json.dumps(arguments)}")
        path.unlink()
        if sandbox.run(sandbox.binary, "sessions", "recover", str(path)).returncode == 0:
            # These two turn CRLF into LF before they record a read.
            assert path.read_bytes().decode() == (text.replace("\r", "") if name in ("claude-code", "gemini") else text)
            whole.append(number)
    assert whole[:2] == ([] if name == "opencode" else [0, 1])


@pytest.mark.parametrize("name", ["claude-code", "gemini"])
def test_what_an_agent_overwrote_is_recovered(sandbox, model, chat_model, name):
    agent, path = start(name, sandbox, model, chat_model), sandbox.work / "notes.txt"
    path.write_text("the only\ncopy\n")
    arguments = {"file_path": str(path), "content": "gone\n"}
    if name == "gemini":
        chat_model.scripts["overwrite"] = [("write_file", arguments), "answer"]
        ask(agent.sandbox, *agent.start, "overwrite")
    else:
        calls = [("Read", {"file_path": str(path), "limit": 1}), ("Write", arguments)]
        model.replies += [{"name": tool, "arguments": json.dumps(arguments)} for tool, arguments in calls]
        agent.turn("overwrite", "--permission-mode", "acceptEdits")
    assert path.read_text() == "gone\n"
    sandbox.json("import")
    sandbox.json("recover", "notes.txt", "--version", "1", "--force")
    assert path.read_text() == "the only\ncopy\n"


@pytest.mark.parametrize("name", FOLDERS)
def test_with_a_brief_a_new_session_is_told_of_the_latest_work(sandbox, model, chat_model, name):
    sandbox.raw("--shell", "echo zebu")
    if name == "qwen":
        more_agents.keep_on_loopback(sandbox, chat_model.url)
        command, _ = more_agents.qwen(sandbox, chat_model.url)
        chat_model.scripts["aardvark"] = ["answer"]
    elif name == "opencode":
        command = opencode(sandbox)[:1]
    else:
        agent = start(name, sandbox, model, chat_model)
    (sandbox.home / ".claude").mkdir()
    sandbox.raw("setup", "--brief")

    if name == "qwen":
        ask(sandbox, *command, "aardvark")
        requests = json.dumps(chat_model.requests)
    elif name == "opencode":
        run_opencode(sandbox, command, "aardvark")
        requests = json.dumps(sandbox.requests())
    else:
        # Codex would otherwise wait for a person to approve the hook.
        requests = agent.turn("aardvark", *["--dangerously-bypass-hook-trust"] * (name == "codex"))
    assert "The latest work here" in requests and "echo zebu" in requests
    [own] = sandbox.json("list", "--source", name)["sessions"]
    assert prompts(sandbox, own["id"]) == ["aardvark"]
