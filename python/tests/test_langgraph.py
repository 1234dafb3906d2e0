"""`RawSaver` with real graphs."""

import asyncio
import dataclasses
import math
import operator
import random
import shutil
import uuid
from datetime import UTC, datetime
from typing import Annotated, TypedDict

import pytest
import raw_sessions
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, Send, interrupt
from raw_sessions.langgraph import RawSaver

THREAD = {"configurable": {"thread_id": "t", "checkpoint_ns": ""}}
TOKEN = "ghp_" + "x7Kq2mZp9Rt4Vw8Yb3Nc6Df1Gh5Jl0SaEuIo"


@dataclasses.dataclass
class Point:
    x: float
    tags: set


def echo(state):
    usage = {"input_tokens": 10, "output_tokens": 2, "total_tokens": 12}
    text = f"re: {state['messages'][-1].content}"
    return {"messages": [AIMessage(text, id=uuid.uuid4().hex, usage_metadata=usage, response_metadata={"model": "m"})]}


def graph_of(node, saver, state=MessagesState):
    return StateGraph(state).add_node("node", node).add_edge(START, "node").compile(checkpointer=saver)


def say(graph, *prompts, config=THREAD):
    return [graph.invoke({"messages": [HumanMessage(prompt)]}, config) for prompt in prompts][-1]


def texts(graph, config=THREAD):
    return [message.content for message in graph.get_state(config).values.get("messages", [])]


def put(saver, config, **values):
    versions = dict.fromkeys(values, uuid.uuid4().hex)
    checkpoint = {**empty_checkpoint(), "channel_values": values, "channel_versions": versions}
    return saver.put(config, checkpoint, {}, versions)


def random_value(rng, depth=0):
    leaves = [
        *(None, True, 0, 1, 1.0, -(2**63), 2**64 - 1, 0.1 + 0.2, -0.0, math.inf, math.nan),
        *("", "$ref", "line\r\n\u2028\x85\0", "long é " * 100, b"", b"\xff\x00text\xed\xa0\x80", bytearray(b"ab")),
        *(uuid.UUID(int=7), datetime(2026, 1, 2, tzinfo=UTC), Point(1.5, {3}), HumanMessage("hi " * 100)),
    ]
    kind = rng.randrange(6) if depth < 3 else 0
    inner = [random_value(rng, depth + 1) for _ in range(rng.choice([0, 1, 2, 9]) if kind > 1 else 0)]
    keys = ["a", "$ref", "$ext", "value", "é", 1, None, (1, (2, 3)), b"k"]
    match kind:
        case 2:
            return inner
        case 3:
            return dict(zip(rng.sample(keys, len(inner)), inner, strict=True))
        case 4:
            return {f"key{n}": value for n, value in enumerate(inner)}
        case 5:
            return Send("node", inner)
    return rng.choice(leaves)


def test_any_value_comes_back_as_from_langgraphs_own_saver(home):
    rng = random.Random(1)
    values = [random_value(rng) for _ in range(300)]
    own, raw = InMemorySaver(), RawSaver()
    configs = [(put(own, THREAD, x=value), put(raw, THREAD, x=value)) for value in values]
    for saver in [raw, RawSaver()]:
        for own_config, raw_config in configs:
            assert repr(saver.get(raw_config)["channel_values"]) == repr(own.get(own_config)["channel_values"])


def test_a_thread_is_an_ordinary_session(store, said):
    call = {"id": "c1", "name": "write_file", "args": {"path": "a.txt", "content": "é"}}
    thinking = [{"type": "reasoning", "reasoning": "hm"}, {"type": "text", "text": "Writing."}]
    picture = [
        {"type": "text", "text": "Look"},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAE="}},
    ]
    graph = graph_of(lambda _: {"messages": [AIMessage(thinking, tool_calls=[call])]}, RawSaver())
    graph.invoke({"messages": [SystemMessage("Be brief."), HumanMessage(picture)]}, THREAD)
    graph.update_state(THREAD, {"messages": [ToolMessage("no room", tool_call_id="c1", status="error")]})

    assert said("t") == [
        ("notice", "Saved by langgraph as t"),
        ("notice", "Be brief."),
        ("user", "Look"),
        ("assistant", "Writing."),
        ("tool_call", '{"path": "a.txt", "content": "é"}'),
        ("tool_error", "no room"),
    ]
    context = store.context("t")
    assert (context[2].images[0].data, context[3].reasoning[0].text) == (b"\0\1", "hm")
    assert context[5].call.tool == "write_file"
    assert len(store.tree("t").nodes) == 1
    assert store.sql("SELECT tool, failed FROM tool_calls") == [{"tool": "write_file", "failed": 1}]


def test_a_message_that_is_changed_in_place_is_saved(home):
    def censor(state):
        state["messages"][0].content = "changed"
        state["messages"][0].additional_kwargs.setdefault("seen", []).append(len(state["messages"]))
        return echo(state)

    graph = graph_of(censor, RawSaver())
    for prompt in ["one", "two"]:
        graph.invoke({"messages": [HumanMessage(prompt)]}, THREAD, durability="sync")
    first = graph_of(censor, RawSaver()).get_state(THREAD).values["messages"][0]
    assert (first.content, first.additional_kwargs) == ("changed", {"seen": [1, 3]})


def test_time_travel_and_edits_make_branches(store, said):
    graph = graph_of(echo, RawSaver())
    say(graph, "one")
    after_one = graph.get_state(THREAD).config
    last = say(graph, "two")["messages"][-1]
    graph.update_state(THREAD, {"messages": [last.model_copy(update={"content": "edited"})]})
    assert [text for _, text in said("t")][1:] == texts(graph) == ["one", "re: one", "two", "edited"]
    say(graph, "three", config=after_one)
    assert [text for _, text in said("t")][1:] == texts(graph) == ["one", "re: one", "three", "re: three"]
    assert store.tree("t").branch_count == 3
    assert store.session_usage("t").requests == 3


def test_a_copy_of_a_checkpoint_has_its_own_values(home):
    graph = graph_of(echo, RawSaver())
    say(graph, "one")
    assert texts(graph, graph.update_state(THREAD, None, "__copy__")) == ["one", "re: one"]


def test_trimmed_messages_stay_and_are_not_repeated(store, said):
    def trim(state):
        return {"messages": [*(RemoveMessage(old.id) for old in state["messages"][:-2]), *echo(state)["messages"]]}

    graph = graph_of(trim, RawSaver())
    say(graph, "1", "2", "3")
    first = graph.get_state(THREAD).values["messages"][0]
    graph.update_state(THREAD, {"messages": [SystemMessage("a summary", id=first.id)]})
    say(graph, "4")
    assert texts(graph) == ["re: 3", "4", "re: 4"]
    assert [text for _, text in said("t")][1:] == ["1", "re: 1", "2", "re: 2", "3", "re: 3", "a summary", "4", "re: 4"]
    assert store.tree("t").branch_count == 1


def test_a_plain_list_may_repeat_a_message(said):
    class State(TypedDict):
        messages: Annotated[list, operator.add]

    graph = graph_of(lambda _: {"messages": [("assistant", "ok")]}, RawSaver(), State)
    for _ in range(2):
        graph.invoke({"messages": [{"role": "user", "content": "yes"}]}, THREAD)
    assert said("t")[1:] == [("user", "yes"), ("assistant", "ok")] * 2


def extend(messages, writes):
    return [*messages, *(message for write in writes for message in write)]


class DeltaState(TypedDict):
    messages: Annotated[list, DeltaChannel(extend, snapshot_frequency=5)]


def test_a_delta_channel_is_shown_and_survives_pruning(store, said):
    saver = RawSaver()
    graph = graph_of(echo, saver, DeltaState)
    say(graph, *"1234")
    saver.prune(["t"])
    assert len(list(saver.list(THREAD))) == 1
    say(graph_of(echo, RawSaver(), DeltaState), "5")
    expected = [text for n in "12345" for text in (n, f"re: {n}")]
    assert texts(graph) == [text for _, text in said("t")][1:] == expected
    assert store.session_usage("t").requests == 5


def test_a_subgraph_is_interrupted_and_its_request_counts_once(store, said):
    def ask(state):
        return echo(state) if interrupt("sure?") == "yes" else {}

    async def run(given):
        return await graph_of(graph_of(ask, None), RawSaver()).ainvoke(given, THREAD)

    assert asyncio.run(run({"messages": "one"}))["__interrupt__"][0].value == "sure?"
    asyncio.run(run(Command(resume="yes")))
    assert said("t")[1:] == [("user", "one"), ("assistant", "re: one")]
    assert store.usage("model")["m"].requests == 1


@pytest.mark.parametrize("has_subgraph", [False, True])
def test_a_journal_grows_with_what_is_said_and_no_faster(home, has_subgraph):
    graph = graph_of(graph_of(echo, None) if has_subgraph else echo, RawSaver())
    sizes = []
    for _ in range(2):
        say(graph, *(uuid.uuid4().hex * 20 for _ in range(40)))
        sizes.append(len(home.raw("sessions", "export", "t", "--format", "original", "-o", "-")))
    assert sizes[1] < 2.05 * sizes[0]


def test_a_copied_thread_is_a_session_of_its_own_and_costs_nothing(store, said):
    saver = RawSaver()
    graph = graph_of(echo, saver)
    say(graph, "one")
    saver.copy_thread("t", "copy")
    say(graph, "two", config={"configurable": {"thread_id": "copy"}})
    assert [text for _, text in said("copy")] == ["one", "re: one", "two", "re: two"]
    assert store.usage("model")["m"].requests == 2
    with pytest.raises(raw_sessions.ConflictError, match="already"):
        saver.copy_thread("t", "copy")


def test_a_redaction_reaches_a_running_saver_and_leaves_the_thread_whole(home):
    graph = graph_of(echo, RawSaver())
    say(graph, f"use {TOKEN}", *(f"filler {n} " * 200 for n in range(10)))
    home.raw("sessions", "redact", stdin=TOKEN)
    say(graph, "go on")
    assert texts(graph)[:2] == ["use [redacted]", "re: use [redacted]"] and len(texts(graph)) == 24
    assert TOKEN not in home.raw("sessions", "export", "t", "--format", "original", "-o", "-")
    home.raw("sessions", "verify")


def test_a_thread_goes_on_from_a_backup(home, said):
    with RawSaver() as saver:
        say(graph_of(echo, saver), *(f"filler {n} " * 200 for n in range(10)))
    home.raw("sessions", "backup", "backups")
    home.env["XDG_STATE_HOME"] = str(home.path / "new")
    home.raw("sessions", "import", "backups")
    graph = graph_of(echo, RawSaver(home.path / "new/raw"))
    say(graph, "again")
    assert len(texts(graph)) == 22
    assert home.json("tree", "t")["branch_count"] == 1


def test_a_thread_has_no_file_to_restore(home):
    say(graph_of(echo, RawSaver()), "one")
    assert "langgraph keeps it in the store itself" in home.run(
        "sh", "-c", '! "$0" sessions restore t 2>&1', home.binary
    )


def test_a_thread_that_is_deleted_elsewhere_starts_again(store, said):
    graph = graph_of(echo, RawSaver())
    say(graph, "one")
    store.delete("t")
    say(graph, "two")
    assert texts(graph) == [text for _, text in said("t")][1:] == ["two", "re: two"]


def test_a_removed_folder_is_not_written_to_by_the_next_adapter(home, tmp_path):
    first = graph_of(echo, RawSaver(tmp_path / "store"))
    say(first, "one")
    shutil.rmtree(tmp_path / "store")
    say(graph_of(echo, RawSaver(tmp_path / "store")), "two")
    with raw_sessions.Store(tmp_path / "store") as store:
        assert store.session("t").title == "two"


def test_nothing_is_pickled(home):
    saver = RawSaver(serde=JsonPlusSerializer(pickle_fallback=True))
    with pytest.raises(raw_sessions.InvalidInputError, match="pickle"):
        put(saver, THREAD, x=range(3))
    assert saver.get(THREAD) is None
