"""Files that the further agents wrote, in the folder that RAW_MORE_SAMPLES names, against its expected.json."""

import json
import os
from pathlib import Path

import pytest

SAMPLES = Path(os.environ.get("RAW_MORE_SAMPLES", "/nowhere"))
EXPECTED = json.loads((SAMPLES / "expected.json").read_text()) if SAMPLES.exists() else []


@pytest.mark.parametrize("expected", EXPECTED, ids=lambda expected: expected["path"])
def test_a_sample_imports_once_and_continues(sandbox, expected):
    path = SAMPLES / expected["path"]
    report = sandbox.json("import", str(path))
    assert (report["failed"], report["skipped_records"], report["unknown_kinds"]) == ([], 0, {})
    assert list(report["sources"]) == [expected["source"]]
    assert (report["imported"], report["delegated_runs"]) == (expected["sessions"], expected["subagent_runs"])

    sessions = sorted(sandbox.json("--all")["sessions"], key=lambda session: session["created_at"])
    shown = [sandbox.json("show", session["id"], "--limit", "1000") for session in sessions]
    items = [item for session in shown for item in session["items"]]
    assert [item["text"].strip() for item in items if item["role"] == "user"] == expected["prompts"]
    assert sum(item["role"] == "tool_call" for item in items) == expected["tool_calls"]
    assert sum(len(session["children"]) for session in shown) == expected["subagent_runs"]
    assert any(expected["find"] in item["text"] for item in items if item["role"] == "assistant")
    assert sandbox.json("search", "--scope", "all", expected["find"])["sessions"]
    typed = sandbox.json("sql", "SELECT text FROM messages WHERE role = 'user' AND delegated_run ISNULL")["rows"]
    assert sorted(text.strip() for [text] in typed) == sorted(expected["prompts"] + expected["abandoned_prompts"])
    # These two name no folder, but are kept in theirs.
    around = {"aider": path.parent, "crush": path.parent.parent}.get(expected["source"], "")
    assert {session["workspace"] for session in sessions} == {expected["workspace"] or str(around)}

    def everything():
        return [sandbox.json("sql", f"SELECT * FROM {view}")["rows"] for view in ["sessions", "messages", "usage"]]

    before = everything()
    for flags in [[], ["--force"]]:
        again = sandbox.json("import", str(path), *flags)
        assert (again["imported"], again["updated"], again["unchanged"]) == (0, 0, expected["sessions"])
    assert everything() == before

    for session in sessions:
        sandbox.json("move", session["id"], ".")
        for provider in ["openai", "anthropic"]:
            sandbox.raw("--resume", session["id"], "--model", f"{provider}/m", "--base-url", sandbox.url, "go on")
    paths = [request["path"] for request in sandbox.requests()]
    assert paths == ["/v1/chat/completions", "/v1/messages"] * len(sessions)
