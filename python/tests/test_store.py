"""The store's own API."""

import json
from datetime import UTC, datetime, timedelta

import pytest
import raw_sessions
from raw_sessions import Call, Image, Message, Reasoning, Store, Usage

TOKEN = "ghp_" + "x7Kq2mZp9Rt4Vw8Yb3Nc6Df1Gh5Jl0SaEuIo"


def chat(store, *prompts, **how):
    with store.open(**how) as session:
        for prompt in prompts:
            with session.turn(prompt) as turn:
                turn.append(f"re: {prompt}")
    return session.id


def test_every_part_of_a_message_comes_back(store, home):
    call = Call("c1", "bash")
    messages = [
        Message.user("Was ist das? 中文\0\r\n", [Image("image/png", bytes(range(256)) * 200)]),
        Message.assistant("", [Reasoning("hm", "signed", "sealed")]),
        Message.tool_call(call, {"command": "ls é"}),
        Message("tool_error", "x" * 3_000_000, call, note="exit status 1"),
    ]
    with store.open("a name", source="mine") as session, session.turn(messages[0]) as turn:
        turn.append(*messages[1:3], model="gpt-5", usage=Usage(1000, 10, 200))
        turn.append(messages[3])
        assert session.context() == messages

    items = list(store.items("a name"))
    assert [item.message for item in items] == messages
    assert [item.model for item in items] == [None, "gpt-5", "gpt-5", None]
    assert abs(items[0].created_at - datetime.now(UTC)) < timedelta(hours=1)
    assert store.session(session).workspace == home.work
    assert store.usage("source") == {"mine": store.session_usage(session)}
    assert store.usage("model")["gpt-5"] == raw_sessions.UsageTotal(1, 1000, 10, 200, 0.001125, True)


def test_the_default_store_is_the_commands(home):
    with Store() as store:
        id = chat(store, "lone \udc80 surrogate")
        assert store.folder == home.folder
    [session] = home.json("list")["sessions"]
    assert (session["id"], session["source"]) == (id, "python")
    assert session["title"].startswith("lone \ufffd")


@pytest.mark.parametrize(("raised", "outcome"), [(ValueError, "error"), (KeyboardInterrupt, "cancelled")])
def test_a_turn_records_how_it_ended(store, raised, outcome):
    with store.open() as session:
        with pytest.raises(raised), session.turn("one"):
            raise raised
        with session.turn("two"):
            pass
        session.turn("three")
    assert [node.outcome for node in store.tree(session).nodes] == [outcome, "completed", None]
    assert list(store.items(session))[-1].interrupted


def test_branches_and_compactions(store, said):
    id = chat(store, "one", "two")
    first, second = store.tree(id).nodes
    with store.resume(id) as session:
        session.checkout(first.id)
        session.compact("so far", keep=[Message.user("kept")])
        with session.turn("three") as turn:
            assert [message.text for message in session.context()] == ["so far", "kept", "three"]
            session.compact("again")
            turn.append("done")
    assert [message.text for message in store.context(id)] == ["again", "done"]
    assert [text for _, text in said(id)] == ["one", "re: one", "so far", "three", "again", "done"]
    assert store.tree(id).branch_count == 2
    assert said(store.fork(id, second.id)) == said(id, second.id)


def test_lists_go_past_one_page_and_take_filters(store, home, tmp_path):
    ids = [chat(store, f"prompt {n}") for n in range(130)]
    other = chat(store, "elsewhere", source="other", workspace=tmp_path)
    assert [session.id for session in store.sessions()] == [other, *reversed(ids)]
    assert [session.id for session in store.sessions(source="other")] == [other]
    assert len(list(store.sessions(workspace=home.work, since=datetime.now() - timedelta(hours=1)))) == 130
    assert list(store.sessions(until=datetime(2020, 1, 1, tzinfo=UTC))) == []
    assert [match.id for match in store.search("elsewhere")] == [other]
    assert store.search("elsewhere", workspace=home.work) == []
    assert len(list(store.items(chat(store, *map(str, range(120)))))) == 240


def test_a_parameter_of_a_query_stays_text(store):
    title = 'it\'s "odd"; DROP TABLE items --'
    id = chat(store, title)
    assert store.sql("SELECT id, ? + ? AS sum FROM sessions WHERE title = ?", [1, 0.5, title]) == [
        {"id": id, "sum": 1.5}
    ]


def test_an_export_is_masked_by_default_and_can_be_imported(store, tmp_path):
    id = chat(store, f"my token is {TOKEN}")
    assert TOKEN not in store.export(id) and TOKEN not in store.export(id, "html")
    (tmp_path / "chat.json").write_text(store.export(id, "json-tree", mask_secrets=False))
    (tmp_path / "broken.json").write_text("{")
    with Store(tmp_path / "other") as other:
        report = other.import_history(tmp_path / "chat.json", tmp_path / "broken.json")
        assert (report.imported, list(report.failed)) == (1, [tmp_path / "broken.json"])
        assert other.context(id) == store.context(id)
    with Store(tmp_path / "other", mask_secrets=True) as masked:
        assert TOKEN not in masked.context(id)[0].text


def test_refresh_reads_what_an_agent_has_added(store, tmp_path):
    def record(n):
        message = {"role": "user", "content": f"prompt {n}"}
        time = f"2026-12-01T10:00:0{n}Z"
        return json.dumps({"type": "user", "sessionId": "s", "uuid": f"u{n}", "timestamp": time, "message": message})

    transcript = tmp_path / "claude.jsonl"
    transcript.write_text(record(1) + "\n")
    store.import_history(transcript)
    transcript.write_text(record(1) + "\n" + record(2) + "\n")
    assert store.refresh().updated == 1
    assert [(session.source, session.turns) for session in store.sessions()] == [("claude-code", 2)]


def test_tidying(store):
    id = chat(store, "one")
    store.rename(id, "A title")
    store.pin(id)
    assert (store.session(id).title, store.session(id).pinned, store.runs(id)) == ("A title", True, [])
    store.delete(id)
    assert list(store.sessions()) == []


def test_each_failure_has_its_type_and_says_why(store, tmp_path):
    id = chat(store, "one", name="taken")
    (tmp_path / "file").touch()
    with store.resume(id) as session, session.turn("two") as turn:
        for kind, words, call in [
            (raw_sessions.NotFoundError, "no session", lambda: store.session(id[:8])),
            (raw_sessions.NotFoundError, "no node", lambda: store.items(id, "n99")),
            (raw_sessions.BusyError, "try again", lambda: store.open("taken")),
            (raw_sessions.ConflictError, "under way", lambda: session.turn("three")),
            (raw_sessions.InvalidInputError, "`user`", lambda: turn.append(Message("robot", "hi"))),
            (raw_sessions.InvalidInputError, "only a SELECT", lambda: store.sql("DELETE FROM sessions")),
            (raw_sessions.InvalidInputError, "rename one", lambda: store.sql("SELECT 1 AS a, 2 AS a")),
            (raw_sessions.InvalidInputError, "month", lambda: store.usage("year")),
            (raw_sessions.InvalidInputError, "lower-case", lambda: store.open(source="My Agent")),
            (raw_sessions.InvalidInputError, "timeout", lambda: Store(tmp_path, timeout=-1)),
            (raw_sessions.Error, "file", lambda: Store(tmp_path / "file")),
            (TypeError, "the filters are", lambda: store.usage(agent="codex")),
        ]:
            with pytest.raises(kind, match=words):
                call()
    store.close()
    for call in [lambda: turn.append("late"), session.context, lambda: store.session(id)]:
        with pytest.raises(raw_sessions.ClosedError):
            call()
