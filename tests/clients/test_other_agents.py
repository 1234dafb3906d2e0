"""The real Claude Code and Codex write sessions, and the very next search finds what they said."""

import pytest
from agents import OUTPUT, claude, codex


@pytest.mark.parametrize("agent", [claude, codex])
def test_the_next_search_finds_a_finished_turn(sandbox, model, agent):
    start, resume, call = agent(sandbox, model.url)

    def turn(command, prompt, *replies):
        model.replies += replies
        done = sandbox.run(*command, prompt)
        assert (done.returncode, done.stdout.strip(), model.replies) == (0, replies[-1], []), done.stderr

    def found(word):
        [match] = sandbox.json("search", word)["sessions"]
        return match["session"]

    def said(session, role):
        return [item["text"] for item in sandbox.json("show", session)["items"] if item["role"] == role]

    def import_cleanly():
        report = sandbox.json("import")
        assert (report["skipped_records"], report["skipped"], report["failed"]) == (0, [], [])
        assert report.get("unknown_kinds", {}) == {}
        return report

    turn(start, "first prompt", "aardvark")
    import_cleanly()
    [first] = [session["id"] for session in sandbox.json()["sessions"]]

    turn(resume, "second prompt", call, "bandicoot")
    assert found("bandicoot") == first
    assert said(first, "user") == ["first prompt", "second prompt"]
    assert found(OUTPUT) == first

    turn(start, "third prompt", "capybara")
    assert found("capybara") != first
    import_cleanly()

    # The searches left that import nothing to read. An empty store reads every record.
    sandbox.env["XDG_STATE_HOME"] = str(sandbox.home / "empty")
    assert import_cleanly()["imported"] == 2
