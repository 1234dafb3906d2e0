"""`RawSessionStore` with entries as Claude Code writes them."""

import asyncio
import json
import uuid

import pytest
from raw_sessions.claude import RawSessionStore

ID = str(uuid.UUID(int=1))
KEY = {"project_key": "-work", "session_id": ID}
TOKEN = "ghp_" + "x7Kq2mZp9Rt4Vw8Yb3Nc6Df1Gh5Jl0SaEuIo"


def entry(n, role, text, folder, **more):
    message = {"role": role, "content": [{"type": "text", "text": text}]}
    if role == "assistant":
        message.update(id=f"msg_{n}", model="claude-sonnet-4-5", usage={"input_tokens": 10, "output_tokens": 2})
    links = {"uuid": f"u{n}", "parentUuid": f"u{n - 1}" if n > 1 else None, "sessionId": ID}
    time = f"2026-12-01T10:{n // 60:02}:{n % 60:02}Z"
    return {"type": role, **links, "cwd": str(folder), "timestamp": time, "message": message, **more}


def turns(count, folder):
    return [entry(n, ["assistant", "user"][n % 2], f"text {n}", folder) for n in range(1, 2 * count + 1)]


def append(sessions, entries, key=KEY):
    asyncio.run(sessions.append(key, entries))


def test_a_retried_batch_is_saved_once(store, home, said):
    entries = turns(3, home.work)
    title = {"type": "custom-title", "customTitle": "Named"}
    sessions = RawSessionStore()
    for batch in [entries[:2], entries[2:], entries[2:], [title], entries[:2], [title]]:
        append(sessions, batch)
    assert asyncio.run(RawSessionStore().load(KEY)) == [*entries, title, title]
    assert len(said(ID)) == 6
    assert (store.session(ID).title, store.session_usage(ID).requests) == ("Named", 3)


def test_the_folder_comes_from_the_first_entry_that_names_one(store, tmp_path):
    sessions = RawSessionStore()
    queue = {"type": "queue-operation", "timestamp": "2026-12-01T10:00:00Z", "sessionId": ID}
    append(sessions, [{**queue, "operation": "enqueue", "content": "text 1"}])
    assert store.session(ID).workspace is None
    append(sessions, [{**queue, "operation": "dequeue"}, *turns(1, tmp_path)])
    assert (store.session(ID).workspace, store.session(ID).turns) == (tmp_path, 1)


def test_a_session_that_was_imported_first_is_joined(store, home, said):
    entries = turns(3, home.work)
    transcript = home.path / f"{ID}.jsonl"
    transcript.write_text("".join(json.dumps(it) + "\n" for it in entries[:4]))
    store.import_history(transcript)
    sessions = RawSessionStore()
    for it in entries:
        append(sessions, [it])
    assert [text for _, text in said(ID)] == [f"text {n}" for n in range(1, 7)]
    assert [session.source for session in store.sessions()] == ["claude-agent-sdk"]
    assert (store.tree(ID).branch_count, store.session_usage(ID).requests) == (1, 3)


@pytest.mark.parametrize("is_imported_first", [False, True])
def test_messages_follow_the_notice_of_a_session_that_began_with_none(store, home, said, is_imported_first):
    entries = [{"type": "mode", "sessionId": ID}, *turns(2, home.work)]
    transcript = home.path / f"{ID}.jsonl"
    transcript.write_text("".join(json.dumps(it) + "\n" for it in entries))
    sessions = RawSessionStore()
    append(sessions, entries[:1])
    if is_imported_first:
        store.import_history(transcript)
    append(sessions, entries[1:])
    store.import_history(transcript)
    assert [role for role, _ in said(ID)] == ["notice", "user", "assistant", "user", "assistant"]
    assert (store.tree(ID).branch_count, store.session(ID).workspace) == (1, home.work)


def test_a_sub_agent_is_a_delegated_run(store, home, said):
    sessions = RawSessionStore()
    run_key = {**KEY, "subpath": "subagents/agent-a1"}
    append(sessions, turns(1, home.work))
    append(sessions, [entry(11, "user", "Find it.", home.work, isSidechain=True, agentId="a1")], run_key)
    [run] = store.runs(ID)
    assert said(run) == [("user", "Find it.")]
    asyncio.run(sessions.delete(run_key))
    assert store.runs(ID) == [] and len(said(ID)) == 2


def test_one_id_in_two_projects_is_two_sessions(store, home):
    sessions = RawSessionStore()
    other = {**KEY, "project_key": "-work/other"}
    append(sessions, turns(1, home.work))
    append(sessions, turns(2, home.work), other)
    assert [session.turns for session in store.sessions()] == [2, 1]
    assert [it["session_id"] for it in asyncio.run(sessions.list_sessions("-work"))] == [ID]
    asyncio.run(sessions.delete(KEY))
    assert asyncio.run(sessions.load(other)) == turns(2, home.work)


def test_a_redaction_reaches_the_summary(home):
    sessions = RawSessionStore()
    # The summary cuts the prompt short in the middle of the secret.
    append(sessions, [entry(1, "user", "x" * 180 + f" {TOKEN}", home.work)])
    home.raw("sessions", "redact", stdin=TOKEN)
    [summary] = asyncio.run(sessions.list_session_summaries("-work"))
    assert summary["data"]["first_prompt"].endswith(" [redacted]")
