"""A session killed in mid-tool, against a strict server that shares no code with the Rust tests."""

import pytest


@pytest.mark.parametrize("method", ["openai-chat-completions", "anthropic-messages"])
def test_it_continues_with_no_request_refused(sandbox, method):
    sandbox.config["models"]["m"]["method"] = method
    sandbox.configure()
    sandbox.raw('CALL bash {"command": "echo fine"}')
    assert sandbox.run(sandbox.binary, "-c", 'CALL bash {"command": "kill -KILL $PPID"}').returncode == -9
    assert sandbox.raw("-c", "go on") == "reply 3\n"
