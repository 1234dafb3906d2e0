"""`RawSession` beside the SDK's own."""

import asyncio
import random
import uuid

import pytest
import raw_sessions
from agents import SQLiteSession
from agents.memory import SessionSettings
from raw_sessions.langgraph import RawSaver
from raw_sessions.openai_agents import RawSession

ITEMS = [
    {"role": "user", "content": "lone \ud83d, \0 and \r\n\u2028"},
    {"role": "developer", "content": [{"type": "input_text", "text": "Be brief."}]},
    {"type": "reasoning", "summary": [{"type": "summary_text", "text": "hm"}], "encrypted_content": "abc"},
    {"type": "function_call", "call_id": "c1", "name": "bash", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "c1", "output": "x" * 40_000},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]},
    {"type": "web_search_call", "action": {"query": "q"}, "big": 2**70},
    {"type": ["odd"], "role": {}},
    {},
]


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def test_any_series_of_calls_gives_what_the_sdks_own_session_does(home, store):
    async def compare():
        rng = random.Random(1)
        own, sessions = SQLiteSession("s"), [RawSession("s"), RawSession("s")]
        for _ in range(300):
            name, *arguments = rng.choices(
                [
                    ("add_items", rng.choices(ITEMS, k=rng.randrange(4))),
                    ("pop_item",),
                    ("get_items", rng.choice([None, 0, 2, 1000, -1])),
                    ("clear_session",),
                ],
                [20, 15, 15, 1],
            )[0]
            assert await getattr(rng.choice(sessions), name)(*arguments) == await getattr(own, name)(*arguments)
        own.close()

    asyncio.run(compare())
    home.raw("sessions", "verify")


def test_items_become_messages(store, said):
    session = RawSession("s", session_settings=SessionSettings(limit=2))
    for items in [ITEMS[1:2], [user("List it.")], ITEMS[2:4], ITEMS[4:6]]:
        asyncio.run(session.add_items(items))
    assert [role for role, _ in said("s")] == ["notice", "user", "tool_call", "tool_result", "assistant"]
    context = store.context("s")
    assert (context[2].reasoning[0].text, context[3].call.tool) == ("hm", "bash")
    assert store.sql("SELECT tool, failed FROM tool_calls") == [{"tool": "bash", "failed": 0}]
    assert asyncio.run(session.get_items()) == ITEMS[4:6]


def test_a_popped_item_stays_on_a_branch_and_a_cleared_session_is_gone(store, said):
    session = RawSession("s")
    asyncio.run(session.add_items([user("one"), assistant("wrong")]))
    asyncio.run(session.pop_item())
    assert said("s") == [("user", "one")]
    asyncio.run(session.add_items([assistant("right")]))
    assert said("s") == [("user", "one"), ("assistant", "right")]
    assert store.tree("s").branch_count == 2 and store.search("wrong")
    asyncio.run(session.clear_session())
    assert list(store.sessions()) == []


def test_turns_added_in_raw_are_kept_on_a_branch(store, said):
    session = RawSession("s")
    asyncio.run(session.add_items([user("one"), assistant("re: one")]))
    with store.resume("s") as writer, writer.turn("in raw"):
        pass
    asyncio.run(session.add_items([user("two")]))
    assert asyncio.run(session.get_items()) == [user("one"), assistant("re: one"), user("two")]
    assert [text for _, text in said("s")] == ["one", "re: one", "two"]
    assert store.search("in raw")[0].has_all_words


def test_two_programs_may_use_one_uuid(store):
    name = str(uuid.uuid4())
    asyncio.run(RawSession(name).add_items([user("lower")]))
    asyncio.run(RawSession(name.upper()).add_items([user("upper")]))
    RawSaver().delete_thread(name)
    RawSaver().put_writes({"configurable": {"thread_id": name, "checkpoint_id": "1"}}, [("x", 1)], "task")
    assert [session.source for session in store.sessions()] == ["langgraph", "openai-agents", "openai-agents"]
    assert asyncio.run(RawSession(name).get_items()) == [user("lower")]
    assert store.session(name).title == "lower"


def test_an_item_that_is_no_json_saves_nothing(store):
    session = RawSession("s")
    for item in [["pop"], {"content": object()}]:
        with pytest.raises(TypeError):
            asyncio.run(session.add_items([user("one"), item]))
    with pytest.raises(raw_sessions.NotFoundError):
        store.session("s")
