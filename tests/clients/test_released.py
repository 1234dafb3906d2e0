"""What each release stored and what its manual showed, in the folder that RAW_RELEASED names, against this build."""

import hashlib
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT

RELEASED = Path(os.environ.get("RAW_RELEASED", "/nowhere"))
RELEASES = sorted(path.parent.name for path in RELEASED.glob("*/expected.json"))
needs_0_2 = pytest.mark.skipif("0.2" not in RELEASES, reason="RAW_RELEASED names no folder with release 0.2")


def expected_of(release):
    return json.loads((RELEASED / release / "expected.json").read_text())


def unpack(release, folder):
    folder.mkdir(exist_ok=True)
    subprocess.run(["tar", "-xf", RELEASED / release / "store.tar.zst", "-C", folder], check=True)


def assert_has_every_item(sandbox, expected):
    for session_id, session in expected["sessions"].items():
        items = sandbox.json("show", session_id, "--full", "--limit", "100000", "--show-secrets")["items"]
        digests = [[item["role"], hashlib.sha256(item["text"].encode()).hexdigest()[:10]] for item in items]
        assert digests == [[role, digest] for _anchor, role, digest in session["items"]], session_id
    assert sandbox.json("verify")["faults"] == []


def assert_finds_what_was_found(sandbox, expected):
    for word, ids in expected["hits"].items():
        page = sandbox.json("search", "--exact", "--scope", "all", "--limit", "1000", word)
        assert {found["session"] for found in page["sessions"]} >= set(ids), word


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_store_opens_whole(sandbox, release):
    unpack(release, sandbox.home)
    assert_has_every_item(sandbox, expected_of(release))
    assert_finds_what_was_found(sandbox, expected_of(release))


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_backup_reads_whole_where_it_is(sandbox, release):
    unpack(release, sandbox.work / "old-home")
    (sandbox.home / ".local").mkdir(exist_ok=True)
    (sandbox.work / "old-home/backup").rename(sandbox.home / ".local/state")
    database = sandbox.home / ".local/state/raw/sessions.sqlite"
    before = database.read_bytes()
    assert_finds_what_was_found(sandbox, expected_of(release))
    assert sandbox.json("verify")["faults"] == []
    assert database.read_bytes() == before


@needs_0_2
def test_the_export_of_release_0_2_imports_whole(sandbox):
    unpack("0.2", sandbox.work / "old-home")
    sandbox.raw("sessions", "import", "old-home/export.json")
    expected = expected_of("0.2")
    assert_has_every_item(sandbox, {"sessions": {expected["exported"]: expected["sessions"][expected["exported"]]}})


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_backup_restores_whole(sandbox, release):
    unpack(release, sandbox.work / "old-home")
    sandbox.raw("sessions", "import", "old-home/backup")
    assert_has_every_item(sandbox, expected_of(release))


@needs_0_2
def test_every_flag_of_release_0_2_is_still_offered(sandbox):
    for command, flags in expected_of("0.2")["flags"].items():
        offered = re.findall(r"--[a-z][a-z0-9-]*", sandbox.raw(*command.split(), "--help"))
        assert set(flags) <= set(offered), command


@pytest.fixture
def build_program(tmp_path):
    """Compiles one of release 0.2's programs against the library that the Rust tests were built with."""
    command = ["cargo", "test", "--locked", "--no-run", "--message-format", "json"]
    lines = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    files = [Path(file) for line in lines for file in json.loads(line).get("filenames", [])]
    [library] = [file for file in files if file.match("libraw_sessions*.rlib")]

    def build(name):
        source, program = RELEASED / "0.2/programs" / f"{name}.rs", tmp_path / name
        linking = ["--extern", f"raw_sessions={library}", "-L", library.parent]
        subprocess.run(["rustc", "--edition", "2024", source, "-o", program, *linking], cwd=ROOT, check=True)
        return program

    return build


@needs_0_2
def test_the_programs_of_release_0_2_still_build_and_run(sandbox, build_program):
    done = sandbox.run(build_program("library_page"))
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "Why did the build fail?")

    agent_loop = build_program("agent_loop")
    for turn in 1, 2:
        done = sandbox.run(agent_loop, sandbox.home / "store", "count the files")
        assert (done.returncode, done.stdout) == (0, f"Turn {turn}: 1 files here.\n")
