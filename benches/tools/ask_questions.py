#!/usr/bin/env python3
"""Measure how often search finds the session that answers a question, asked as a person would type it.

    ask_questions.py RAW --conversations FILE... --samples FOLDER

Each conversation is a JSON file of sessions, and of questions with the messages that are their evidence. It
becomes one workspace's history in a scratch home. The samples are agents' own transcripts, and their questions
are in ../questions.json.

A question counts at k if one of the first k sessions is right, and as shown if an excerpt on that first page
comes from an evidence message.
"""

import argparse
import json
import subprocess
import tempfile
import uuid
from collections import Counter
from pathlib import Path
from typing import Any

Json = dict[str, Any]
PAGE = 5


class Home:
    """A scratch home, and raw run in it with no other environment."""

    def __init__(self, raw: Path, path: Path) -> None:
        self.raw, self.path = raw.resolve(), path.resolve()

    def run(self, directory: Path, *args: str) -> Json:
        environment = {"HOME": str(self.path), "PATH": "/usr/bin:/bin"}
        done = subprocess.run(
            [self.raw, "sessions", *args], cwd=directory, env=environment, capture_output=True, check=True
        )
        reply: Json = json.loads(done.stdout)
        return reply

    def ask(self, directory: Path, question: str, scope: str) -> list[Json]:
        page = self.run(directory, "search", "--json", "--scope", scope, "--limit", str(PAGE), "--", question)
        found: list[Json] = page["sessions"]
        return found


def write_history(home: Path, name: str, sessions: list[Json]) -> dict[str, tuple[str, str]]:
    """Writes Claude Code transcripts, and returns each message's session and text."""
    folder, places = home / ".claude/projects" / name, {}
    folder.mkdir(parents=True)
    (home / name).mkdir()
    for session in sessions:
        key, parent, lines = str(uuid.uuid5(uuid.NAMESPACE_URL, f"{name}/{session['number']}")), None, []
        for message in session["messages"]:
            own = str(uuid.uuid5(uuid.NAMESPACE_URL, f"{name}/{message['id']}"))
            body = {"role": message["role"], "content": [{"type": "text", "text": message["text"]}]}
            if message["role"] == "assistant":
                body |= {"id": own, "model": "none"}
            place = {"uuid": own, "parentUuid": parent, "sessionId": key, "cwd": str(home / name)}
            lines.append(json.dumps({"type": message["role"], **place, "timestamp": session["time"], "message": body}))
            parent, places[message["id"]] = own, (key, message["text"])
        (folder / f"{key}.jsonl").write_text("\n".join(lines) + "\n")
    return places


def ask_conversation(home: Home, file: Path) -> Counter[str]:
    data, counts = json.loads(file.read_text()), Counter[str]()
    places = write_history(home.path, file.stem, data["sessions"])
    home.run(home.path, "import", "--json")
    for question in data["questions"]:
        evidence = [places[key] for key in question["evidence"]]
        found = home.ask(home.path / file.stem, question["question"], "repo")
        right = [hit["session"] in dict(evidence) for hit in found]
        excerpts = [excerpt["text"].strip("… ") for hit in found for excerpt in hit["excerpts"]]
        shown = any(part and (part in text or text in part) for part in excerpts for _, text in evidence)
        counts.update(questions=1, at_1=any(right[:1]), at_5=any(right), shown=shown)
    return counts


def ask_samples(home: Home, folder: Path, lists_misses: bool) -> Counter[str]:
    home.run(home.path, "import", "--json", str(folder.resolve()))
    counts = Counter[str]()
    for question in json.loads((Path(__file__).parents[1] / "questions.json").read_text())["questions"]:
        ids = {session_id(home, source_id) for source_id in question["sessions"]}
        right = [hit["session"] in ids for hit in home.ask(home.path, question["question"], "all")]
        counts.update(questions=1, at_1=any(right[:1]), at_5=any(right))
        if lists_misses and not any(right):
            print("missed:", question["question"])
    return counts


def session_id(home: Home, source_id: str) -> str:
    """The id in raw of a session, or of the one that delegated it."""
    session = home.run(home.path, "show", "--json", "--limit", "1", source_id)["session"]
    return str(session.get("parent", session["id"]))


def report(name: str, counts: Counter[str]) -> None:
    shares = {key: round(count / counts["questions"], 3) for key, count in counts.items() if key != "questions"}
    print(json.dumps({"set": name, "questions": counts["questions"], **shares}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("raw", type=Path)
    parser.add_argument("--conversations", type=Path, nargs="+", default=[], metavar="FILE")
    parser.add_argument("--samples", type=Path, metavar="FOLDER")
    parser.add_argument("--misses", action="store_true", help="list the questions on the samples that fail")
    args = parser.parse_args()

    total = Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        for file in args.conversations:
            counts = ask_conversation(Home(args.raw, Path(scratch)), file)
            report(file.stem, counts)
            total.update(counts)
    if len(args.conversations) > 1:
        report("all conversations", total)
    if args.samples:
        with tempfile.TemporaryDirectory() as scratch:
            report("samples", ask_samples(Home(args.raw, Path(scratch)), args.samples, args.misses))


if __name__ == "__main__":
    main()
