#!/usr/bin/env python3
"""Measure each adapter beside its framework's own store, and print a Markdown table for each.

    beside_stock.py [--turns 200 2000] [--only langgraph]

A turn is a prompt, a tool call, its result and an answer: 2,200 characters, cut from this Python's standard library.
Every store syncs each commit to disk. Once the stores have the history, they take it in turns to add 30 more turns, and
each time is the median of those. Sizes are of the closed store, with the history alone.
"""

import argparse
import asyncio
import json
import os
import random
import sqlite3
import statistics
import sysconfig
import tempfile
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, wraps
from inspect import iscoroutinefunction
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypedDict

from agents import SQLiteSession
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from raw_sessions.claude import RawSessionStore
from raw_sessions.langgraph import RawSaver
from raw_sessions.openai_agents import RawSession

TIMED_TURNS = 30
REOPENINGS = 3
SYNCHRONOUS_FULL = 2
THREAD: RunnableConfig = {"configurable": {"thread_id": "bench"}}


class Turn(NamedTuple):
    number: int
    prompt: str
    command: str
    output: str
    answer: str


@cache
def library_text() -> str:
    paths = sorted(Path(sysconfig.get_paths()["stdlib"]).rglob("*.py"))
    return "".join(path.read_text("ascii", "ignore") for path in paths if "site-packages" not in path.parts)


def turn_of(number: int) -> Turn:
    rng, text = random.Random(number), library_text()
    starts = [rng.randrange(len(text) - 2000) for _ in range(4)]
    return Turn(number, *(text[at : at + size] for at, size in zip(starts, [200, 100, 1400, 500], strict=True)))


class Contender:
    """One store with one conversation. `spent` has the seconds within its methods, as `write` and `read`."""

    has_whole_history = True

    def __init__(self, name: str, folder: Path) -> None:
        self.name, self.folder = name, folder
        self.spent: defaultdict[str, float] = defaultdict(float)
        folder.mkdir()

    def open(self) -> None:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    def run(self, turn: Turn) -> None:
        """Makes the calls that the framework makes for one turn."""
        raise NotImplementedError

    def fill(self, turns: Iterable[Turn]) -> None:
        for turn in turns:
            self.run(turn)

    def time_methods(self, store: object, kind: str, *names: str) -> None:
        for name in names:
            setattr(store, name, self.timed(getattr(store, name), kind))

    def timed(self, method: Callable[..., Any], kind: str) -> Callable[..., Any]:
        def call(*args: Any, **keywords: Any) -> Any:
            start = time.perf_counter()
            result = method(*args, **keywords)
            self.spent[kind] += time.perf_counter() - start
            return result

        async def await_call(*args: Any, **keywords: Any) -> Any:
            start = time.perf_counter()
            result = await method(*args, **keywords)
            self.spent[kind] += time.perf_counter() - start
            return result

        return wraps(method)(await_call if iscoroutinefunction(method) else call)


def extend(messages: list[AnyMessage], writes: Sequence[list[AnyMessage]]) -> list[AnyMessage]:
    return [*messages, *(message for write in writes for message in write)]


class DeltaState(TypedDict):
    messages: Annotated[list[AnyMessage], DeltaChannel(extend)]


def langchain_messages(turn: Turn) -> list[AnyMessage]:
    def reply(text: str, calls: list[Any]) -> AIMessage:
        usage = {"input_tokens": 550 * turn.number, "output_tokens": 100, "total_tokens": 550 * turn.number + 100}
        name = f"lc_run--{uuid.uuid4()}"
        return AIMessage(text, id=name, tool_calls=calls, usage_metadata=usage, response_metadata={"model": "gpt-5"})

    call = {"id": f"call_{uuid.uuid4().hex}", "name": "bash", "args": {"command": turn.command}}
    result = ToolMessage(turn.output, tool_call_id=call["id"], name="bash")
    return [HumanMessage(turn.prompt), reply("", [call]), result, reply(turn.answer, [])]


class LangGraph(Contender):
    """A real graph of three nodes, which waits for each checkpoint."""

    def __init__(self, name: str, folder: Path, *, is_raw: bool, state: Any) -> None:
        super().__init__(name, folder)
        self.is_raw, self.state = is_raw, state
        self.script: list[AnyMessage] = []

    def open(self) -> None:
        self.saver: RawSaver | SqliteSaver
        if self.is_raw:
            self.saver = RawSaver(self.folder)
        else:
            self.saver = SqliteSaver(sqlite3.connect(self.folder / "db", check_same_thread=False))
            self.saver.setup()
            assert self.saver.conn.execute("PRAGMA synchronous").fetchone() == (SYNCHRONOUS_FULL,)
        self.time_methods(self.saver, "write", "put", "put_writes")
        self.time_methods(self.saver, "read", "get_tuple", "get_delta_channel_history")
        nodes: Any = [(name, self.next_message) for name in ["call", "tool", "answer"]]
        self.graph = StateGraph(self.state).add_sequence(nodes).add_edge(START, "call").compile(self.saver)

    def close(self) -> None:
        (self.saver if isinstance(self.saver, RawSaver) else self.saver.conn).close()

    def next_message(self, _state: object = None) -> dict[str, list[AnyMessage]]:
        return {"messages": [self.script.pop(0)]}

    def run(self, turn: Turn) -> None:
        self.script = langchain_messages(turn)
        self.graph.invoke(self.next_message(), THREAD, durability="sync")

    def fill(self, turns: Iterable[Turn]) -> None:
        turns = list(turns)
        # This store's size grows with the square of the history, so a long one would take many gigabytes.
        self.has_whole_history = self.is_raw or self.state is DeltaState or len(turns) <= 500
        if self.has_whole_history:
            super().fill(turns)
        else:
            messages = [message for turn in turns for message in langchain_messages(turn)]
            self.graph.update_state(THREAD, {"messages": messages}, "answer")


class OpenAiAgents(Contender):
    """The calls that the SDK's `Runner` makes."""

    def __init__(self, name: str, folder: Path, *, is_raw: bool) -> None:
        super().__init__(name, folder)
        self.is_raw = is_raw

    def open(self) -> None:
        self.runner = asyncio.Runner()
        self.session = RawSession("bench", self.folder) if self.is_raw else SQLiteSession("bench", self.folder / "db")
        self.time_methods(self.session, "write", "add_items")
        self.time_methods(self.session, "read", "get_items")

    def close(self) -> None:
        self.session.close()
        self.runner.close()

    def run(self, turn: Turn) -> None:
        self.runner.run(self.session.get_items())
        self.fill([turn])

    def fill(self, turns: Iterable[Turn]) -> None:
        for turn in turns:
            call = {"call_id": f"call_{uuid.uuid4().hex}"}
            arguments = json.dumps({"command": turn.command})
            content = [{"type": "output_text", "text": turn.answer, "annotations": []}]
            batches: Any = [
                [{"role": "user", "content": turn.prompt}],
                [
                    {"type": "function_call", **call, "name": "bash", "arguments": arguments},
                    {"type": "function_call_output", **call, "output": turn.output},
                ],
                [{"type": "message", "id": f"msg_{uuid.uuid4().hex}", "role": "assistant", "content": content}],
            ]
            for items in batches:
                self.runner.run(self.session.add_items(items))


class SyncedFile:
    """The least that a durable store for the Claude Agent SDK could do. The SDK has none of its own."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "transcript.jsonl"
        self.path.touch()

    async def append(self, _key: object, entries: list[Any]) -> None:
        def write() -> None:
            with self.path.open("a") as file:
                file.writelines(json.dumps(entry) + "\n" for entry in entries)
                file.flush()
                os.fsync(file.fileno())

        await asyncio.to_thread(write)

    async def load(self, _key: object) -> list[Any]:
        return await asyncio.to_thread(lambda: [json.loads(line) for line in self.path.read_text().splitlines()])

    def close(self) -> None:
        pass


class ClaudeAgentSdk(Contender):
    """A `load` at the start, and one `append` for each turn, as the SDK makes by default."""

    key: Any = {"project_key": "bench", "session_id": str(uuid.UUID(int=1))}

    def __init__(self, name: str, folder: Path, *, is_raw: bool) -> None:
        super().__init__(name, folder)
        self.is_raw = is_raw
        self.last_entry: str | None = None

    def open(self) -> None:
        self.runner = asyncio.Runner()
        self.store = RawSessionStore(self.folder) if self.is_raw else SyncedFile(self.folder)
        self.time_methods(self.store, "write", "append")
        self.time_methods(self.store, "read", "load")
        self.is_loaded = False

    def close(self) -> None:
        self.store.close()
        self.runner.close()

    def run(self, turn: Turn) -> None:
        if not self.is_loaded:
            self.runner.run(self.store.load(self.key))
            self.is_loaded = True
        call = f"toolu_{uuid.uuid4().hex}"
        entries = [
            self.entry("user", {"type": "text", "text": turn.prompt}),
            self.entry(
                "assistant", {"type": "tool_use", "id": call, "name": "Bash", "input": {"command": turn.command}}
            ),
            self.entry("user", {"type": "tool_result", "tool_use_id": call, "content": turn.output}),
            self.entry("assistant", {"type": "text", "text": turn.answer}),
        ]
        self.runner.run(self.store.append(self.key, entries))

    def entry(self, role: str, block: dict[str, Any]) -> Any:
        parent, self.last_entry = self.last_entry, str(uuid.uuid4())
        message: dict[str, Any] = {"role": role, "content": [block]}
        if role == "assistant":
            message.update(id=f"msg_{uuid.uuid4().hex}", model="claude-sonnet-4-5", usage={"input_tokens": 9})
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        links = {"uuid": self.last_entry, "parentUuid": parent, "sessionId": self.key["session_id"]}
        return {"type": role, **links, "cwd": str(self.folder), "timestamp": now, "message": message}


def contenders_of(framework: str, folder: Path) -> list[Contender]:
    if framework == "langgraph":
        return [
            LangGraph("`RawSaver`", folder / "a", is_raw=True, state=MessagesState),
            LangGraph("`SqliteSaver`", folder / "b", is_raw=False, state=MessagesState),
            LangGraph("`RawSaver`, `DeltaChannel`", folder / "c", is_raw=True, state=DeltaState),
            LangGraph("`SqliteSaver`, `DeltaChannel`", folder / "d", is_raw=False, state=DeltaState),
        ]
    if framework == "openai-agents":
        return [
            OpenAiAgents("`RawSession`", folder / "a", is_raw=True),
            OpenAiAgents("`SQLiteSession`", folder / "b", is_raw=False),
        ]
    return [
        ClaudeAgentSdk("`RawSessionStore`", folder / "a", is_raw=True),
        ClaudeAgentSdk("A file and `fsync`", folder / "b", is_raw=False),
    ]


def timed_turns(contenders: list[Contender], numbers: range, *, reopens: bool) -> list[list[tuple[float, float]]]:
    """For each contender and turn, the milliseconds that it spent writing, and in all."""
    times: list[list[tuple[float, float]]] = [[] for _ in contenders]
    for number in numbers:
        for contender, own_times in zip(contenders, times, strict=True):
            contender.spent.clear()
            if reopens:
                contender.close()
                contender.timed(contender.open, "read")()
            contender.run(turn_of(number))
            own_times.append((contender.spent["write"] * 1000, sum(contender.spent.values()) * 1000))
    return times


def measure(contenders: list[Contender], turns: int) -> None:
    sizes = []
    for contender in contenders:
        contender.open()
        contender.fill(map(turn_of, range(turns)))
        contender.close()
        total = sum(path.stat().st_size for path in contender.folder.rglob("*") if path.is_file())
        sizes.append(f"{total / 1e6:.2f} MB" if contender.has_whole_history else "not measured")
        contender.open()

    firsts = timed_turns(contenders, range(turns, turns + REOPENINGS), reopens=True)
    laters = timed_turns(contenders, range(turns + REOPENINGS, turns + REOPENINGS + TIMED_TURNS), reopens=False)
    for contender, size, first, later in zip(contenders, sizes, firsts, laters, strict=True):
        contender.close()
        append, whole = (statistics.median(column) for column in zip(*later, strict=True))
        opening = statistics.median(spent for _, spent in first)
        print(
            f"| {contender.name} | {turns:,} | {append:.1f} ms | {whole:.1f} ms | {opening:.0f} ms | {size} |",
            flush=True,
        )


def main() -> None:
    frameworks = ["langgraph", "openai-agents", "claude-agent-sdk"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--turns", type=int, nargs="+", default=[200, 2000])
    parser.add_argument("--only", choices=frameworks)
    args = parser.parse_args()
    for framework in [args.only] if args.only else frameworks:
        print(f"\n| {framework} | Turns | Appending a turn | With its reads | The first after opening | Disk |")
        print("|---|--:|--:|--:|--:|--:|")
        for turns in args.turns:
            with tempfile.TemporaryDirectory() as folder:
                measure(contenders_of(framework, Path(folder)), turns)


if __name__ == "__main__":
    main()
