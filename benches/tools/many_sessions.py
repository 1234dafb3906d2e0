#!/usr/bin/env python3
"""Measure the time and peak memory of commands in a store of very many sessions, each of one short turn.

It needs GNU time. With --remote, the URL of an empty PostgreSQL database, it also measures a first push and pull.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

PROJECTS = 20
START = datetime(2026, 1, 1, tzinfo=UTC)
COMMANDS = [
    "sessions import",
    "sessions import",
    "sessions secrets",
    "sessions --all",
    "sessions search --all parser",
    "sessions grep --all crash99",
    "sessions log --since 2026-01-01",
    "sessions stats",
    "usage --by day",
    "usage --by session",
    "usage --by session --json",
    "sessions verify",
    "sessions backup backup",
    "sessions vacuum",
]


def write_session(home: Path, number: int) -> None:
    """Writes a transcript of Claude Code, with one prompt and its answer."""
    session, prompt_id, answer_id = (str(uuid.uuid5(uuid.NAMESPACE_OID, f"{number}:{part}")) for part in range(3))
    project = f"project-{number % PROJECTS}"
    common = {
        "sessionId": session,
        "cwd": str(home / project),
        "timestamp": (START + timedelta(minutes=number)).isoformat(),
    }
    prompt = {"role": "user", "content": f"Why does the parser report crash{number}?"}
    answer = {
        "id": f"msg_{number}",
        "role": "assistant",
        "model": "claude-sonnet-4-5",
        "content": [{"type": "text", "text": f"Line {number} of its input has no end."}],
        "usage": {"input_tokens": 100, "output_tokens": 10},
    }
    records = [
        {**common, "type": "user", "uuid": prompt_id, "parentUuid": None, "message": prompt},
        {**common, "type": "assistant", "uuid": answer_id, "parentUuid": prompt_id, "message": answer},
    ]
    folder = home / ".claude/projects" / project
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{session}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))


def measure(raw: Path, home: Path, label: str, arguments: list[str]) -> None:
    done = subprocess.run(
        ["time", "--format", "%e %M", raw, *arguments],
        env={"HOME": str(home), "PATH": "/usr/bin:/bin"},
        cwd=home,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    if done.returncode:
        sys.exit(f"{label}: {done.stderr[-500:]}")
    seconds, kibibytes = done.stderr.split()[-2:]
    print(f"{label:36}{seconds:>8} s{int(kibibytes) * 1024 / 1e6:8.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("raw", type=lambda path: Path(path).resolve())
    parser.add_argument("--sessions", type=int, default=100_000)
    parser.add_argument("--remote", metavar="URL")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        for number in range(args.sessions):
            write_session(Path(first), number)
        for command in COMMANDS:
            measure(args.raw, Path(first), command, command.split())
        if args.remote:
            sync = ["sessions", "sync", "--all", "--yes", args.remote]
            measure(args.raw, Path(first), "first push", sync)
            measure(args.raw, Path(second), "first pull", sync)
            measure(args.raw, Path(second), "sync with nothing new", sync)


if __name__ == "__main__":
    main()
