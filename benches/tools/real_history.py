#!/usr/bin/env python3
"""Lay out real Claude Code sessions, and the repository that they built, as one person's home folder.

    real_history.py GIT_DIR OUT

GIT_DIR is a copy of a repository that records its sessions with Entire (branch entire/checkpoints/v1), such as
entireio/cli. OUT gets .claude/projects, a clone of the default branch at OUT/work/project, and answers.json:

    {"sessions": [ID], "commits": {HASH: [ID]}, "bot_commits": [HASH]}

"commits" has the sessions that Entire recorded for each commit, and "bot_commits" are Dependabot's, which no session
made. Each author's checkout path is replaced by the clone's. The clone lacks the checkpoints, so its trailers name
nothing. These are real people's transcripts: measure with them, and commit none of them.
"""

import json
import re
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

BRANCH = "entire/checkpoints/v1"


def git(folder: Path, *args: str) -> str:
    return subprocess.run(["git", "-C", folder, *args], capture_output=True).stdout.decode(errors="replace")


def records(text: str) -> Iterator[dict[str, Any]]:
    for line in text.split("\n"):
        try:
            record = json.loads(line)
        except ValueError:
            continue
        if isinstance(record, dict):
            yield record


def read_checkpoints(source: Path) -> tuple[dict[str, str], dict[str, dict[str, str]], dict[str, set[str]]]:
    """The longest copy of each transcript, its sub-agents' files, and the sessions of each checkpoint."""
    longest: dict[str, str] = {}
    agents: dict[str, dict[str, str]] = defaultdict(dict)
    checkpoints: dict[str, set[str]] = defaultdict(set)
    paths = git(source, "ls-tree", "-r", "--name-only", BRANCH).splitlines()
    for path in (path for path in paths if path.endswith("/full.jsonl")):
        text = git(source, "show", f"{BRANCH}:{path}")
        ids = re.findall(r'"sessionId": ?"([0-9a-f-]{36})"', text)
        if not ids or '"parentUuid"' not in text:
            continue
        session, checkpoint = ids[-1], "".join(path.split("/")[:2])
        checkpoints[checkpoint].add(session)
        longest[session] = max(longest.get(session, ""), text, key=len)
    for path in (path for path in paths if re.search(r"/agent-[^/]+\.jsonl$", path)):
        text = git(source, "show", f"{BRANCH}:{path}")
        if owner := re.search(r'"sessionId": ?"([0-9a-f-]{36})"', text):
            agents[owner[1]][Path(path).name] = text
    return longest, agents, checkpoints


def checkout_of(text: str, folders: set[str]) -> str:
    """Where the author's checkout was: the usual working directory, less any part that is inside the repository."""
    usual = Counter(record["cwd"] for record in records(text) if record.get("cwd")).most_common(1)
    parts = usual[0][0].split("/") if usual else []
    inside = [cut for cut in range(3, len(parts)) if "/".join(parts[cut:]) in folders]
    return "/".join(parts[: min(inside, default=len(parts))])


def main(source: Path, out: Path) -> None:
    clone = out / "work/project"
    subprocess.run(["git", "clone", "-q", "--shared", "--single-branch", source, clone], check=True)
    folders = set(git(clone, "ls-tree", "-r", "-d", "--name-only", "HEAD").splitlines())
    project = out / ".claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(clone))
    longest, agents, checkpoints = read_checkpoints(source)
    for session, text in longest.items():
        checkout = checkout_of(text, folders)
        runs = {f"{session}/subagents/{name}": body for name, body in agents[session].items()}
        files = {f"{session}.jsonl": text} | runs
        for name, body in files.items():
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            (project / name).write_text(body.replace(checkout, str(clone)) if checkout else body)

    commits, bots = {}, []
    for entry in git(clone, "log", "--no-merges", "--format=%H%x00%an%x00%B%x01").split("\x01")[:-1]:
        commit, author, message = entry.strip().split("\0")
        named = re.findall(r"Entire-Checkpoint: *([0-9a-f]{12})", message)
        if sessions := sorted({session for checkpoint in named for session in checkpoints[checkpoint]}):
            commits[commit] = sessions
        elif "dependabot" in author:
            bots.append(commit)
    (out / "answers.json").write_text(
        json.dumps({"sessions": sorted(longest), "commits": commits, "bot_commits": bots})
    )
    size = sum(path.stat().st_size for path in project.rglob("*.jsonl"))
    print(f"{len(longest)} sessions in {size / 1e6:.0f} MB; {len(commits)} commits with sessions, {len(bots)} by a bot")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]).resolve())
