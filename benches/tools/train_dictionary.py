#!/usr/bin/env python3
"""Train a zstd dictionary for records from this project's own source and comments.

    train_dictionary.py OUT

`src/codec/record.dict` was made this way. It is part of the store format and must never change;
this script is here to say what is in it, and to make a successor for a new format. Needs `zstandard`.
"""

import json
import random
import string
import sys
from pathlib import Path

import zstandard

ROOT = Path(__file__).resolve().parents[2]
DICTIONARY_BYTES = 8 << 10
TOOLS = {"bash": "command", "Bash": "command", "exec_command": "cmd", "read_file": "path", "Read": "file_path"}


def main() -> None:
    rng = random.Random(1)
    paths = [path for folder in ("src", "benches", "migrations") for path in sorted((ROOT / folder).rglob("*.*"))]
    source = "".join(path.read_text() for path in paths if path.suffix in (".rs", ".py", ".css", ".sql"))
    comments = (line.strip() for line in source.splitlines())
    prose = " ".join(line.lstrip("/! ") for line in comments if line.startswith("//"))

    def cut(text: str, size: int) -> str:
        start = rng.randrange(len(text) - size)
        return text[start : start + size]

    def compact(value: object) -> str:
        return json.dumps(value, separators=(",", ":"))

    samples: list[str] = []
    for _ in range(3000):
        tool, argument = rng.choice(list(TOOLS.items()))
        call_id = rng.choice(["call_", "toolu_01"]) + "".join(rng.choices(string.ascii_letters + string.digits, k=22))
        header = compact({"c": [call_id, tool]}) + "\n"
        samples += ["\n" + cut(prose, 200), header + compact({argument: cut(source, 400)}), header + cut(source, 800)]
    dictionary = zstandard.train_dictionary(DICTIONARY_BYTES, [sample.encode() for sample in samples])
    Path(sys.argv[1]).write_bytes(dictionary.as_bytes())


if __name__ == "__main__":
    main()
