#!/usr/bin/env python3
"""Measures how well `raw sessions versions` rebuilds files from Claude Code's history.

Claude Code notes the text that each edit replaced, as `originalFile`. This copies the transcripts without those notes,
imports the copy into a scratch store, and compares what raw rebuilds with what the notes say.
"""

import argparse
import hashlib
import json
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass
class Edit:
    """A call that changed a file, and the text that was taken out of its result."""

    path: str
    before: str
    arguments: dict[str, Any]

    def after(self) -> str:
        old, new = self.arguments["old_string"], self.arguments["new_string"]
        if not new and not old.endswith("\n") and old + "\n" in self.before:
            old += "\n"
        return self.before.replace(old, new, -1 if self.arguments.get("replace_all") else 1)


def strip(record: dict[str, Any], calls: dict[str, tuple[str, Any]], edits: dict[tuple[str, str], Edit]) -> None:
    """Takes the note out of a record. `edits` gets it under the file's path and the time of the call."""
    inner = record.get("data", {}).get("message") if record.get("type") == "progress" else None
    if isinstance(inner, dict):
        strip(inner, calls, edits)
    message, result = record.get("message"), record.get("toolUseResult")
    before = result.pop("originalFile", None) if isinstance(result, dict) else None
    blocks = message.get("content") if isinstance(message, dict) else None
    for block in blocks if isinstance(blocks, list) else []:
        if block.get("type") == "tool_use":
            calls[block["id"]] = (record.get("timestamp", ""), block["input"])
        elif before and block.get("tool_use_id") in calls:
            time, arguments = calls[block["tool_use_id"]]
            if "old_string" in arguments:
                edits[arguments["file_path"], time[:19] + time[19:-1].rstrip("0.")] = Edit(
                    arguments["file_path"], before, arguments
                )


def copy_without_notes(projects: Path, home: Path) -> dict[tuple[str, str], Edit]:
    edits: dict[tuple[str, str], Edit] = {}
    for source in projects.rglob("*.jsonl"):
        copy = home / ".claude/projects" / source.relative_to(projects)
        copy.parent.mkdir(parents=True, exist_ok=True)
        calls: dict[str, tuple[str, Any]] = {}
        with source.open("rb") as lines, copy.open("w") as out:
            for line in lines:
                try:
                    record = json.loads(line)
                except ValueError:
                    continue
                strip(record, calls, edits)
                print(json.dumps(record), file=out)
    return edits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("raw", type=Path, help="the binary")
    parser.add_argument("projects", type=Path, help="a folder such as ~/.claude/projects, which is only read")
    parser.add_argument("--verbose", action="store_true", help="name each version that is wrong")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        edits = copy_without_notes(options.projects, Path(home))

        def raw(*arguments: str) -> Any:
            command = [options.raw.resolve(), "sessions", "--json", *arguments]
            return json.loads(subprocess.run(command, env={"HOME": home}, capture_output=True, check=True).stdout)

        raw("import")
        paths = sorted({edit.path for edit in edits.values()})
        with ThreadPoolExecutor(2) as pool:
            listed = list(pool.map(lambda path: raw("versions", path)["versions"], paths))

    counts: Counter[str] = Counter()
    for path, versions in zip(paths, listed, strict=True):
        for version in versions:
            time = version["created_at"]
            edit = edits.get((path, time[:19] + time[19:-1].rstrip("0.")))
            if edit is None or version["event"] != "edited":
                continue
            is_right = version["sha256"] == hashlib.sha256(edit.after().encode()).hexdigest()
            counts[version["doubt"] or ("right" if is_right else "wrong")] += 1
            if options.verbose and version["whole"] and not is_right:
                print(path, version)
    print(json.dumps({"edits": len(edits), "files": len(paths), **counts}))


if __name__ == "__main__":
    main()
