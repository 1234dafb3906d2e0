"""Harbor's own validator on the ATIF of every sample, and what each reads back as."""

import json
import os
from pathlib import Path

import pytest

FOLDERS = [Path(os.environ[name]) for name in ("RAW_SAMPLES", "RAW_MORE_SAMPLES") if name in os.environ]
FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
VALIDATE = """
import sys
from harbor.utils.trajectory_validator import TrajectoryValidator
for path in sys.argv[1:]:
    validator = TrajectoryValidator()
    assert validator.validate(path), (path, validator.get_errors())
"""


def parsed(text):
    try:
        return json.loads(text)
    except ValueError:
        return text


def conversations(sandbox):
    """The prompts, answers and calls of each session, with arguments as JSON."""
    found = []
    for session in sandbox.json("--all", "--limit", "1000")["sessions"]:
        export = json.loads(sandbox.raw("sessions", "export", session["id"], "--format", "json", "-o", "-"))
        items = [item for node in export["nodes"] for item in node["items"]]
        said = [item for item in items if item["role"] in ("user", "assistant", "tool_call")]
        found.append([(item["role"], item.get("call"), parsed(item["text"])) for item in said])
    return sorted(found, key=repr)


@pytest.mark.parametrize("folder", [FIXTURES / "transcripts", *FOLDERS], ids=lambda folder: folder.name)
def test_every_trajectory_is_valid_and_reads_back_the_same(sandbox, folder):
    sandbox.run(sandbox.binary, "sessions", "import", str(folder))
    expected = conversations(sandbox)
    written = sandbox.json("export", "--all", "--format", "atif", "-o", "atif")["sessions"]
    assert len(written) == len(expected) > 0
    validated = sandbox.run(os.environ["HARBOR_PYTHON"], "-c", VALIDATE, *(each["path"] for each in written))
    assert validated.returncode == 0, validated.stderr

    sandbox.env["XDG_STATE_HOME"] = str(sandbox.home / "empty")
    assert sandbox.json("import", "atif")["imported"] == len(written)
    assert conversations(sandbox) == expected
