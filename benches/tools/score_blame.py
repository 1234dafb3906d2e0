#!/usr/bin/env python3
"""Scores and times `raw blame` on a home folder that real_history.py has made.

The answers are the sessions that were recorded as active at each commit. The commits are split in two by their authors'
dates, so that the half which the rules were not tuned on can be judged apart.
"""

import argparse
import json
import random
import re
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

SOURCE_FILE = re.compile(r"\.(go|md|ts|tsx|sh|toml|ya?ml)$")
FILES, LINES, RANGE_COMMITS = 200, 400, 100


class History:
    def __init__(self, raw: Path, home: Path, state: str) -> None:
        self.raw, self.clone = raw, home / "work/project"
        self.env = {"HOME": str(home), "PATH": "/usr/bin:/bin", "XDG_STATE_HOME": state}
        answers = json.loads((home / "answers.json").read_text())
        self.known: dict[str, list[str]] = answers["commits"]
        self.bots: list[str] = answers["bot_commits"]
        self.run(str(raw), "sessions", "import")

    def run(self, *command: str) -> str:
        done = subprocess.run(command, cwd=self.clone, env=self.env, capture_output=True, check=True)
        return done.stdout.decode(errors="replace")

    def blame(self, name: str) -> Any:
        return json.loads(self.run(str(self.raw), "blame", "--json", name))

    def verdict(self, named: list[dict[str, Any]], commit: str) -> str:
        if not named:
            return "silent"
        return "right" if named[0]["session"] in self.known[commit] else "wrong"

    def sample_of_lines(self) -> list[tuple[str, int, str]]:
        """Lines that are not blank and whose commit has known sessions, each as its file, number and commit."""
        seeded = random.Random(1)
        files = [file for file in self.run("git", "ls-files").splitlines() if SOURCE_FILE.search(file)]
        seeded.shuffle(files)
        places = []
        for file in files[:FILES]:
            for line in self.run("git", "blame", "--porcelain", file).split("\n"):
                if header := re.match(r"([0-9a-f]{40}) \d+ (\d+)", line):
                    commit, number = header.groups()
                elif line.startswith("\t") and line.strip() and commit in self.known:
                    places.append((file, int(number), commit))
        return seeded.sample(places, LINES)


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def print_times(name: str, times: list[float]) -> None:
    ninth = statistics.quantiles(times, n=10, method="inclusive")[-1]
    print(f"{name}: median {statistics.median(times):.0f} ms, 9 in 10 within {ninth:.0f}, most {max(times):.0f}")


def score(history: History) -> None:
    dates = dict(line.split() for line in history.run("git", "log", "--format=%H %at").splitlines())
    commits = sorted(history.known, key=lambda commit: (int(dates[commit]), commit))
    answers = {commit: history.blame(commit) for commit in commits}
    named = {commit: answer["sessions"] for commit, answer in answers.items()}
    with_related = {commit: answer["sessions"] + answer["related"] for commit, answer in answers.items()}
    lines = [(commit, history.blame(f"{file}:{line}")["changes"]) for file, line, commit in history.sample_of_lines()]
    middle = len(commits) // 2
    for name, part in [("older", commits[:middle]), ("newer", commits[middle:]), ("all", commits)]:
        for kind, sessions in [("commits", named), ("commits, with related sessions", with_related)]:
            got = Counter(history.verdict(sessions[commit], commit) for commit in part)
            precision, recall = got["right"] / (got["right"] + got["wrong"]), got["right"] / len(part)
            print(f"{name} {kind}: {len(part)}, precision {precision:.3f}, recall {recall:.3f}, {dict(got)}")
        got = Counter(history.verdict(changes, commit) for commit, changes in lines if commit in part)
        shares = ", ".join(f"{kind} {got[kind] / got.total():.3f}" for kind in ["right", "wrong", "silent"])
        print(f"{name} lines: {got.total()}, {shares}")
    graded = Counter((shares[0]["evidence"], history.verdict(shares, it)) for it, shares in named.items() if shares)
    print("by evidence:", sorted(graded.items()))
    claimed = sum(bool(it["sessions"] + it["related"]) for it in map(history.blame, history.bots))
    print(f"bots' commits claimed: {claimed} of {len(history.bots)}")


def measure(history: History) -> None:
    own, whole, alone = [], [], []
    for file, line, _ in history.sample_of_lines():
        own.append(milliseconds(partial(history.blame, f"{file}:{line}")))
        whole.append(milliseconds(partial(history.run, "git", "blame", file)))
        alone.append(milliseconds(partial(history.run, "git", "blame", f"-L{line},{line}", file)))
    print_times("a line", own)
    print_times("a line, less git blame of that line", [ours - gits for ours, gits in zip(own, alone, strict=True)])
    print_times("a line, less git blame of its file", [ours - gits for ours, gits in zip(own, whole, strict=True)])
    print_times("a commit", [milliseconds(partial(history.blame, commit)) for commit in history.known])

    # Ranges of at least that many commits, one after the other along the main line.
    times, sizes, end = [], [], "HEAD"
    for start in history.run("git", "rev-list", "--first-parent", "HEAD").split():
        size = int(history.run("git", "rev-list", "--count", "--no-merges", f"{start}..{end}"))
        if size >= RANGE_COMMITS:
            times.append(milliseconds(partial(history.blame, f"{start}..{end}")))
            sizes.append(size)
            end = start
    print_times(f"{len(sizes)} ranges of {min(sizes)} to {max(sizes)} commits", times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("raw", type=Path)
    parser.add_argument("home", type=Path)
    parser.add_argument("--only", choices=["score", "time"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as state:
        history = History(options.raw.resolve(), options.home.resolve(), state)
        if options.only != "time":
            score(history)
        if options.only != "score":
            measure(history)


if __name__ == "__main__":
    main()
