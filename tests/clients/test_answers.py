"""Blame on the edits that real agents make, `raw mcp install` in the real agents, and costs beside ccusage's."""

import json
import os
import shutil

import pytest
from agents import ask, claude, codex, opencode, pi, run_opencode

BEFORE, AFTER = "kept\nold\n", "kept\nnew\n"


def patch(old):
    return f"*** Begin Patch\n*** Update File: a.txt\n@@\n kept\n-{old}\n+new\n*** End Patch\n"


def edits_by_claude(sandbox, model):
    start, path = claude(sandbox, model.url)[0], str(sandbox.work / "a.txt")

    def turn(prompt, name, **arguments):
        read = {"name": "Read", "arguments": json.dumps({"file_path": path})}
        model.replies += [read, {"name": name, "arguments": json.dumps({"file_path": path, **arguments})}, "ok"]
        ask(sandbox, *start, "--permission-mode", "acceptEdits", prompt)

    turn("create", "Write", content=BEFORE)
    turn("fail", "Edit", old_string="absent", new_string="new")
    turn("change", "Edit", old_string=BEFORE, new_string=AFTER)


def edits_by_codex(sandbox, model):
    start, added = codex(sandbox, model.url)[0], "*** Begin Patch\n*** Add File: a.txt\n+kept\n+old\n*** End Patch\n"

    def script(text):
        return {"name": "exec", "input": f"text(await tools.apply_patch({json.dumps(text)}))"}

    for prompt, calls in [
        ("create", [{"name": "apply_patch", "input": added}]),
        ("fail", [script(patch("absent")), {"name": "apply_patch", "input": patch("absent")}]),
        ("change", [script(patch("old"))]),
    ]:
        model.replies += [*calls, "ok"]
        ask(sandbox, *start, "--sandbox", "workspace-write", prompt)


def scripted(run, write, edit):
    """For agents that talk to the strict model, which makes the call that a prompt's last line names."""
    for prompt, (name, arguments) in [("create", write), ("fail", edit("absent")), ("change", edit(BEFORE))]:
        run(f"{prompt}\nCALL {name} {json.dumps(arguments)}")


def edits_by_pi(sandbox, _):
    start = pi(sandbox)
    scripted(
        lambda prompt: ask(sandbox, *start, "-p", prompt),
        ("write", {"path": "a.txt", "content": BEFORE}),
        lambda old: ("edit", {"path": "a.txt", "edits": [{"oldText": old, "newText": AFTER}]}),
    )


def edits_by_opencode(sandbox, _):
    start, path = opencode(sandbox), str(sandbox.work / "a.txt")
    scripted(
        lambda prompt: run_opencode(sandbox, start, prompt, "--title", "t"),
        ("write", {"filePath": path, "content": BEFORE}),
        lambda old: ("edit", {"filePath": path, "oldString": old, "newString": AFTER}),
    )


def edits_by_rho(sandbox, _):
    if "RHO_BINARY" not in os.environ:
        pytest.skip("Rho takes too long to build for every run: set RHO_BINARY")
    (sandbox.home / ".rho").mkdir()
    sandbox.env.update(RHO_CREDENTIAL_STORE="file", DO_NOT_TRACK="1")

    def run(tool, prompt):
        (sandbox.home / ".rho/config.toml").write_text(
            '[model]\nprovider = "mock"\nmodel = "m"\nauth = "none"\n'
            f'[providers.custom.mock]\nbase_url = "{sandbox.url}"\n'
            f'[behavior]\ncheck_for_updates = false\npermission_mode = "bypass"\nrtk = false\nedit_tool = "{tool}"\n'
        )
        ask(sandbox, os.environ["ACPX"], "--approve-all", "--agent", f"{os.environ['RHO_BINARY']} acp", "exec", prompt)

    run("hashline", "create\nCALL write " + json.dumps({"path": "a.txt", "content": BEFORE}))
    tag = json.dumps(sandbox.requests()[-1]).split("[a.txt#")[1].split("]")[0]
    run("apply_patch", "fail\nCALL apply_patch " + json.dumps({"input": patch("absent")}))
    run("str_replace", "fail\nCALL str_replace " + json.dumps({"path": "a.txt", "old_string": "x", "new_string": "y"}))
    run("hashline", "change\nCALL edit " + json.dumps({"input": f"[a.txt#{tag}]\nPUT 2:\n+new\n"}))


@pytest.mark.parametrize("edits", [edits_by_claude, edits_by_codex, edits_by_pi, edits_by_opencode, edits_by_rho])
def test_blame_knows_the_edits_of_the_real_agent(sandbox, model, edits):
    edits(sandbox, model)
    assert (sandbox.work / "a.txt").read_text() == AFTER
    sandbox.json("import")

    def prompts(place):
        return [change["prompt"].split()[0] for change in sandbox.json("blame", place)["changes"]]

    assert [prompts("a.txt"), prompts("a.txt:1"), prompts("a.txt:2")] == [["change", "create"], ["create"], ["change"]]
    [change] = sandbox.json("blame", "a.txt:2")["changes"]
    assert "\n  +new\n" in sandbox.raw("sessions", "show", change["session"])


def install_with_a_store_elsewhere(sandbox, agent):
    """The agent is then run without the variable that says where the store is."""
    sandbox.env["XDG_STATE_HOME"] = str(sandbox.home / "elsewhere")
    sandbox.raw("mind the aardvark\nCALL write_file " + json.dumps({"path": "a.txt", "content": AFTER}))
    sandbox.raw("mcp", "install", agent)
    del sandbox.env["XDG_STATE_HOME"]


def test_claude_code_searches_and_blames_once_it_is_installed(sandbox, model):
    claude(sandbox, model.url)
    start = [os.environ["CLAUDE_BINARY"], "--allowed-tools", "mcp__raw", "-p"]
    model.replies += ["its config is made"]
    ask(sandbox, *start, "hello")
    install_with_a_store_elsewhere(sandbox, "claude-code")

    for tool, arguments in [("search", {"query": "aardvark"}), ("blame", {"path": "a.txt", "line": 2})]:
        model.replies += [{"name": f"mcp__raw__{tool}", "arguments": json.dumps(arguments)}, "ok"]
        ask(sandbox, *start, "look it up")
        blocks = [block for message in model.requests[-1]["messages"] for block in message["content"]]
        [result] = [block for block in blocks if isinstance(block, dict) and block["type"] == "tool_result"]
        assert not result.get("is_error") and "mind the aardvark" in json.dumps(result["content"])

    sandbox.raw("mcp", "uninstall", "claude-code")
    assert "raw" not in ask(sandbox, os.environ["CLAUDE_BINARY"], "mcp", "list")


def test_codex_searches_once_it_is_installed(sandbox, model):
    start = codex(sandbox, model.url)[0]
    install_with_a_store_elsewhere(sandbox, "codex")
    model.replies += [{"name": "exec", "input": 'text(await tools.mcp__raw__blame({"path": "a.txt"}))'}, "ok"]
    ask(sandbox, *start, "look it up")
    assert "mind the aardvark" in json.dumps(model.requests[-1]["input"][-1])


def test_opencode_connects_once_it_is_installed(sandbox):
    start = opencode(sandbox)
    install_with_a_store_elsewhere(sandbox, "opencode")
    assert "connected" in ask(sandbox, *start, "mcp", "list")


@pytest.mark.skipif("RAW_SAMPLES" not in os.environ, reason="needs the samples")
def test_tokens_and_cost_by_day_are_those_of_ccusage(sandbox):
    shutil.copytree(f"{os.environ['RAW_SAMPLES']}/claude-code", sandbox.home / ".claude")
    sandbox.env["TZ"] = "UTC"
    sandbox.json("import")
    theirs = json.loads(ask(sandbox, os.environ["CCUSAGE"], "claude", "daily", "--offline", "--json"))["daily"]
    ours = sandbox.json("usage")["rows"]
    assert len(ours) == len(theirs) > 0
    for own, day in zip(ours, theirs, strict=True):
        cache = [day["cacheReadTokens"], day["cacheCreationTokens"]]
        counts = [own[name] for name in ["key", "input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens"]]
        assert counts == [day["date"], day["inputTokens"] + sum(cache), day["outputTokens"], *cache]
        assert own["cost_usd"] == pytest.approx(day["totalCost"], rel=1e-6)
