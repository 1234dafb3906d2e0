"""Each real agent holds a conversation. Catching up between its turns gives what one clean import does."""

import json
import os
import shutil

import more_agents
import pytest
from agents import COMMAND, OUTPUT, ask
from chat_model import INPUT_TOKENS

FIRST, SECOND, THIRD, FOURTH = "make the file, 二\nand add up", "change the file", "hand this on", "say more"
TASK, OLD, NEW = "count the files", "rate = 1\n", "rate = 2"


def tools(name, path):
    """How the agent writes a file, edits it, runs a command and delegates a task."""
    by_strings = {"file_path": path, "old_string": OLD.strip(), "new_string": NEW}
    command, whole = {"command": COMMAND, "description": "add"}, {"file_path": path, "content": OLD}
    task = {"prompt": TASK, "description": "count"}
    labels = {"toolSummary": "work", "toolAction": "work", "Description": "work"}
    lines = {"StartLine": 1, "EndLine": 1, "AllowMultiple": False, "Instruction": "raise it"}
    safe = {"security_risk": "LOW"}
    run = json.dumps({"name": "a", "config_name": "explore", "message": TASK})
    spawn = f"async function main() {{ await tools.agents.spawn({run}); }}"
    return {
        "antigravity": [
            ("write_to_file", {"TargetFile": path, "CodeContent": OLD, "Overwrite": True, **labels}),
            (
                "replace_file_content",
                {"TargetFile": path, "TargetContent": OLD.strip(), "ReplacementContent": NEW, **lines, **labels},
            ),
            (
                "run_command",
                {
                    "CommandLine": COMMAND,
                    "Cwd": os.path.dirname(path),
                    "WaitMsBeforeAsync": 9000,
                    "toolSummary": "add",
                    "toolAction": "add",
                },
            ),
            None,
        ],
        "hermes": [
            ("write_file", {"path": path, "content": OLD}),
            ("patch", {"mode": "replace", "path": path, "old_string": OLD.strip(), "new_string": NEW}),
            ("terminal", {"command": COMMAND}),
            None,
        ],
        "kimi": [
            ("Write", {"path": path, "content": OLD}),
            ("Edit", {"path": path, "old_string": OLD.strip(), "new_string": NEW}),
            ("Bash", {"command": COMMAND}),
            ("Agent", {**task, "subagent_type": "coder"}),
        ],
        "openclaw": [
            ("write", {"path": path, "content": OLD}),
            ("edit", {"path": path, "edits": [{"oldText": OLD.strip(), "newText": NEW}]}),
            ("exec", {"command": COMMAND}),
            None,
        ],
        "openhands": [
            ("file_editor", {"command": "create", "path": path, "file_text": OLD, **safe}),
            ("file_editor", {"command": "str_replace", "path": path, "old_str": OLD.strip(), "new_str": NEW, **safe}),
            ("terminal", {"command": COMMAND, **safe}),
            ("task", {"prompt": TASK, "subagent_type": "general-purpose", **safe}),
        ],
        "vibe": [
            ("write_file", {"path": path, "content": OLD}),
            ("edit", by_strings),
            ("bash", {"command": COMMAND}),
            ("run_typescript", {"code": spawn}),
        ],
        "gemini": [
            ("write_file", whole),
            ("replace", {**by_strings, "instruction": "raise it"}),
            ("run_shell_command", command),
            ("invoke_agent", {"agent_name": "generalist", "prompt": TASK}),
        ],
        "qwen": [
            ("write_file", whole),
            ("edit", by_strings),
            # It loses the output of a command that ends at once.
            ("run_shell_command", {"command": f"{COMMAND}; sleep 1"}),
            ("agent", {**task, "subagent_type": "general-purpose", "run_in_background": False}),
        ],
        "copilot": [
            ("create", {"path": path, "file_text": OLD}),
            ("edit", {"path": path, "old_str": OLD.strip(), "new_str": NEW}),
            ("bash", command),
            ("task", {**task, "agent_type": "general-purpose", "name": "counter", "mode": "sync"}),
        ],
        "cline": [
            ("editor", {"path": path, "new_text": OLD}),
            ("editor", {"path": path, "old_text": OLD.strip(), "new_text": NEW}),
            ("run_commands", {"commands": [COMMAND]}),
            ("spawn_agent", {"systemPrompt": "Be brief.", "task": TASK}),
        ],
        "goose": [
            ("write", {"path": path, "content": OLD}),
            ("edit", {"path": path, "before": OLD.strip(), "after": NEW}),
            ("shell", {"command": COMMAND}),
            ("delegate", {"instructions": TASK}),
        ],
        "crush": [("write", whole), ("edit", by_strings), ("bash", command), ("agent", {"prompt": TASK})],
        "llm": [
            ("write_file", {"path": path, "content": OLD}),
            ("write_file", {"path": path, "content": NEW}),
            ("shell", {"command": COMMAND}),
            None,
        ],
        "kilo": [
            ("write", {"filePath": path, "content": OLD}),
            ("edit", {"filePath": path, "oldString": OLD.strip(), "newString": NEW}),
            ("bash", command),
            ("task", {**task, "subagent_type": "general"}),
        ],
    }[name]


def scripts(name, path):
    if name == "aider":
        block = "rates.py\n```\n<<<<<<< SEARCH\n{}=======\n{}>>>>>>> REPLACE\n```\n".format
        first, second = f"#### aardvark\n\n> {OUTPUT}\n\n{block('', OLD)}", f"bandicoot\n\n{block(OLD, NEW + chr(10))}"
        return {"make the file": [first], SECOND: [second], THIRD: ["capybara"], FOURTH: ["dormouse"]}
    write, edit, shell, delegate = tools(name, path)
    # Some let a file be changed only once this session has read it.
    read = {
        "crush": [("view", {"file_path": path})],
        "kimi": [("Read", {"path": path})],
        "qwen": [("read_file", {"file_path": path})],
    }.get(name, [])
    return {
        "make the file": [write, shell, "aardvark"],
        SECOND: [*read, edit, "bandicoot"],
        THIRD: [delegate, "capybara"] if delegate else ["capybara"],
        TASK: [("complete_task", {"result": {"response": "quokka"}})] if name == "gemini" else ["quokka"],
        FOURTH: ["dormouse"],
    }


def everything(sandbox):
    """Every session, message, change and request. Items are numbered as a store happens to meet them."""
    queries = [
        "id, source, workspace, title, created_at, turns FROM sessions ORDER BY id",
        "role, text, delegated_run, session, created_at, model FROM messages ORDER BY session, delegated_run, number",
        "session, created_at, tool, path FROM file_changes ORDER BY 1, 2",
        "input_tokens, output_tokens, session, delegated_run, model FROM usage ORDER BY 1, 2, 3, 4",
    ]
    return [sandbox.json("sql", f"SELECT {query}")["rows"] for query in queries]


AGENTS = {
    "gemini": "gemini",
    "qwen": "qwen",
    "copilot": "copilot-cli",
    "cline": "cline",
    "aider": "aider",
    "goose": "goose",
    "crush": "crush",
    "llm": "llm",
    "kilo": "kilo",
    "antigravity": "antigravity",
    "hermes": "hermes",
    "kimi": "kimi",
    "openclaw": "openclaw",
    "openhands": "openhands",
    "vibe": "mistral-vibe",
}
# These have no sub-agents, or none that finish within one run of a script.
ALONE = {"aider", "llm", "antigravity", "hermes", "openclaw"}
# The agents whose sessions are restored before their last turn, each with the folder of its sessions.
RESTORED = {"kimi": ".kimi-code/sessions", "openhands": ".openhands/conversations", "vibe": ".vibe/logs/session"}
COMPACTS = {"qwen": "/compress", "copilot": "/compact", "goose": "/compact"}


@pytest.mark.parametrize("name", AGENTS)
def test_catching_up_between_turns_equals_one_clean_import(sandbox, chat_model, name):
    more_agents.keep_on_loopback(sandbox, chat_model.url)
    start, resume = getattr(more_agents, name)(sandbox, chat_model.url)
    file = sandbox.work / "rates.py"
    chat_model.scripts = scripts(name, str(file))

    def turn(command, prompt, answer):
        assert answer in ask(sandbox, *command, prompt, *["rates.py"] * (name == "aider"))
        report = sandbox.json("import")
        assert (report["failed"], report["skipped"], report["unknown_kinds"]) == ([], [], {})
        [found] = sandbox.json("search", "--scope", "all", answer)["sessions"]
        return found["session"]

    first = turn(start, FIRST, "aardvark")
    turn(resume or start, SECOND, "bandicoot")
    if name in COMPACTS:
        chat_model.is_summarising = True
        ask(sandbox, *resume, COMPACTS[name])
        chat_model.is_summarising = False
    turn(resume or start, THIRD, "capybara")
    if name in RESTORED:
        shutil.rmtree(sandbox.home / RESTORED[name])
        sandbox.json("restore", first)
    last = turn(resume or start, FOURTH, "dormouse")
    assert (first == last) == bool(resume)

    caught_up = sessions, messages, _, requests = everything(sandbox)
    own = [(role, text) for role, text, run, *_ in messages if not run]
    assert {(source, workspace) for _, source, workspace, *_ in sessions} == {
        (AGENTS[name], "" if name == "llm" else str(sandbox.work))
    }
    assert sorted(text for role, text in own if role == "user") == sorted([FIRST, SECOND, THIRD, FOURTH])
    assert sum(OUTPUT in text for _, text in own) == 1
    assert sum(role == "compaction" for role, _ in own) == (name in COMPACTS)
    assert any("quokka" in text for _, text, run, *_ in messages if run) == (name not in ALONE)
    # Aider counts for itself, and Crush keeps no tokens. Goose does not count its request for a title.
    counted = len(chat_model.requests) - (name == "goose")
    if name in ("hermes", "vibe"):
        assert sum(tokens for tokens, *_ in requests) == INPUT_TOKENS * counted
    elif name not in ("aider", "crush"):
        assert [tokens for tokens, *_ in requests] == [INPUT_TOKENS] * counted

    assert file.read_text().strip() == NEW
    assert [change["prompt"] for change in sandbox.json("blame", f"{file}:1")["changes"]] == [SECOND]
    assert len(sandbox.json("blame", str(file))["changes"]) == 2

    sandbox.env["XDG_STATE_HOME"] = str(sandbox.home / "empty")
    sandbox.json("import")
    assert everything(sandbox) == caught_up
