"""Threads, processes, signals and forks."""

import asyncio
import fcntl
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import raw_sessions
from raw_sessions.claude import RawSessionStore
from raw_sessions.langgraph import RawSaver
from raw_sessions.openai_agents import RawSession
from test_langgraph import THREAD, echo, graph_of, say

WRITERS, EACH = 3, 30
ADD_ITEMS = f"""
import asyncio, sys
from raw_sessions.openai_agents import RawSession
session = RawSession("shared")
for n in range({EACH}):
    asyncio.run(session.add_items([{{"role": "user", "content": f"{{sys.argv[1]}} {{n}}"}}]))
"""
APPEND_ENTRIES = f"""
import asyncio, sys
from raw_sessions.claude import RawSessionStore
sessions = RawSessionStore()
for n in range({EACH}):
    text = f"{{sys.argv[1]}} {{n}}"
    entry = {{"type": "user", "uuid": text, "message": {{"role": "user", "content": text}}}}
    asyncio.run(sessions.append({{"project_key": "p", "session_id": "s"}}, [entry]))
"""


def write_at_once(home, code):
    writers = [home.start_python(code, str(writer)) for writer in range(WRITERS)]
    assert [writer.wait(120) for writer in writers] == [0] * WRITERS


def check_all_in_order(texts):
    assert len(texts) == WRITERS * EACH
    for writer in range(WRITERS):
        assert [text for text in texts if text.startswith(f"{writer} ")] == [f"{writer} {n}" for n in range(EACH)]


def test_processes_that_add_items_to_one_conversation_lose_none(home, said):
    write_at_once(home, ADD_ITEMS)
    texts = [item["content"] for item in asyncio.run(RawSession("shared").get_items())]
    check_all_in_order(texts)
    assert [text for _, text in said("shared")] == texts


def test_processes_that_append_to_one_transcript_lose_none(home, store, said):
    write_at_once(home, APPEND_ENTRIES)
    texts = [entry["uuid"] for entry in asyncio.run(RawSessionStore().load({"project_key": "p", "session_id": "s"}))]
    check_all_in_order(texts)
    [session] = store.sessions()
    assert [text for _, text in said(session)] == texts


def test_tasks_that_pop_at_once_each_get_another_item(home):
    async def pop_all():
        await RawSession("s").add_items([{"role": "user", "content": str(n)} for n in range(20)])
        return await asyncio.gather(*(RawSession("s").pop_item() for _ in range(21)))

    assert sorted(int(item["content"]) for item in asyncio.run(pop_all()) if item) == list(range(20))


def test_runs_that_overlap_on_one_thread_keep_all_their_checkpoints(home, store):
    shared = RawSaver()
    graphs = [graph_of(echo, saver) for saver in [shared, shared, RawSaver()]]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda n: say(graphs[n], *(f"{n} {turn}" for turn in range(10))), range(3)))
    lists = [it.checkpoint["channel_values"].get("messages", []) for it in RawSaver().list(THREAD)]
    assert len(lists) == 3 * 30
    answers = {messages[-1].content for messages in lists if messages and messages[-1].type == "ai"}
    assert answers == {f"re: {n} {turn}" for n in range(3) for turn in range(10)}
    assert store.sql("SELECT count(*) AS n FROM messages WHERE role = 'assistant'") == [{"n": 30}]
    home.raw("sessions", "verify")


def test_an_adapter_says_that_a_session_is_open_elsewhere(store):
    session = RawSession("s")
    items = [{"role": "user", "content": "one"}]
    asyncio.run(session.add_items(items))
    with store.resume("s"), pytest.raises(raw_sessions.BusyError, match="open for writing"):
        asyncio.run(session.add_items(items))
    asyncio.run(session.add_items(items))
    assert asyncio.run(session.get_items()) == items * 2


def test_a_write_that_waits_lets_other_threads_run(store):
    with store.open() as session, open(store.folder / "write.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # If the write kept the GIL, this would never run, and the write would give up.
        threading.Timer(0.2, lock.close).start()
        session.turn("one").finish()
    assert store.session(session).title == "one"


@pytest.mark.parametrize(
    "call",
    [
        "store.open().turn('one')",
        "store.sql('WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n')",
    ],
)
def test_ctrl_c_ends_a_wait_or_a_query(home, call):
    code = f"""
import fcntl, os, signal, threading, raw_sessions
signal.signal(signal.SIGINT, signal.default_int_handler)
store = raw_sessions.Store(timeout=1000)
lock = open(store.folder / "write.lock", "w")
fcntl.flock(lock, fcntl.LOCK_EX)
threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
{call}
"""
    home.python(code, status=-signal.SIGINT)


def test_a_forked_child_is_told_what_to_do_and_leaves_the_parent_unharmed(home):
    code = """
import gc, os, sys, raw_sessions
store = raw_sessions.Store()
with store.open("s") as session, session.turn("one") as turn:
    if os.fork() == 0:
        for call in [session.context, raw_sessions.Store]:
            try:
                call()
            except raw_sessions.ForkError as error:
                print("spawn" in str(error), flush=True)
        session.close()
        del store, session, turn, call
        gc.collect()
        os._exit(0)
    os.wait()
    try:
        store.open("s")
    except raw_sessions.BusyError:
        turn.append("still mine")
print(store.context("s")[-1].text)
"""
    assert home.python(code).splitlines() == ["True", "True", "still mine"]


def test_an_adapter_that_is_unused_or_closed_works_after_a_fork(home, said):
    code = """
import asyncio, os
from raw_sessions.openai_agents import RawSession
session = RawSession("s")
def add(text):
    asyncio.run(session.add_items([{"role": "user", "content": text}]))
for child in ["first child", "second child"]:
    if os.fork() == 0:
        add(child)
        os._exit(0)
    os.wait()
    add("parent")
    session.close()
"""
    home.python(code)
    assert [text for _, text in said("s")] == ["first child", "parent", "second child", "parent"]
