"""Real agents edit a real repository, which is then formatted, renamed, rebased and squashed."""

import json
import sys
from pathlib import Path

import pytest
from agents import ask, claude, codex

RUFF = str(Path(sys.executable).with_name("ruff"))
WRITTEN = "def price(total,rate):\n  return total\n"
ROUNDED = "  return round(apply_discounts(total,customer_group='wholesale',season='winter')*(1+rate),2)"
COMMANDS = [
    ("heredoc", "cat >> price.py <<'EOF'\ndef refund(order):\n  return -old_total(order)\nEOF"),
    ("sed", "sed -i 's/old_total/paid_total/' price.py"),
    ("printf", "printf '%s\\n' 'CURRENCY={\"code\":\"EUR\"}' >> price.py"),
]
# Each line after the formatter, which also adds blank lines, with the prompt that it must have.
EXPECTED = [
    ("def price(total, rate):", "write"),
    ("    return round(", "edit"),
    ('        apply_discounts(total, customer_group="wholesale", season="winter")', "edit"),
    ("        * (1 + rate),", "edit"),
    ("        2,", "edit"),
    ("    )", "edit"),
    ("def mine(order):", None),
    ("    return order.total", None),
    ("def refund(order):", "heredoc"),
    ("    return -paid_total(order)", "sed"),
    ('CURRENCY = {"code": "EUR"}', "printf"),
    ("BY_HAND = paid_total(None) + 1", None),
]


class Claude:
    def __init__(self, sandbox, model):
        self.sandbox, self.model, self.path = sandbox, model, str(sandbox.work / "price.py")
        self.start = [claude(sandbox, model.url)[0][0], "--allowed-tools", "Bash,Edit,Write", "-p"]

    def turn(self, prompt, *calls):
        self.model.replies += [*({"name": name, "arguments": json.dumps(fields)} for name, fields in calls), "ok"]
        ask(self.sandbox, *self.start, prompt)

    def write(self):
        self.turn("write", ("Write", {"file_path": self.path, "content": WRITTEN}))

    def edit(self):
        edit = {"file_path": self.path, "old_string": "  return total", "new_string": ROUNDED}
        self.turn("edit", ("Read", {"file_path": self.path}), ("Edit", edit))

    def shell(self, prompt, command):
        self.turn(prompt, ("Bash", {"command": command}))


class Codex:
    def __init__(self, sandbox, model):
        self.sandbox, self.model, self.start = sandbox, model, codex(sandbox, model.url)[0]

    def turn(self, prompt, program):
        self.model.replies += [{"name": "exec", "input": f"text(await tools.{program})"}, "ok"]
        # Its own sandbox keeps a command from writing to `.git`.
        ask(self.sandbox, *self.start, "--sandbox", "danger-full-access", prompt)

    def patch(self, prompt, body):
        self.turn(prompt, "apply_patch(" + json.dumps(f"*** Begin Patch\n{body}*** End Patch\n") + ")")

    def write(self):
        self.patch("write", "*** Add File: price.py\n" + "".join(f"+{line}\n" for line in WRITTEN.splitlines()))

    def edit(self):
        self.patch("edit", f"*** Update File: price.py\n@@\n-  return total\n+{ROUNDED}\n")

    def shell(self, prompt, command):
        self.turn(prompt, f"exec_command({{cmd: {json.dumps(command)}}})")


@pytest.mark.parametrize("kind", [Claude, Codex])
def test_each_line_keeps_its_prompt_through_a_formatter_a_rename_a_rebase_and_a_squash(sandbox, model, kind):
    def person(script):
        return ask(sandbox, "sh", "-ec", script)

    def check(path):
        blame = sandbox.json("blame", path, "--annotate")
        prompts = {index: change["prompt"] for index, change in enumerate(blame["changes"])}
        assert [(line["text"], prompts.get(line["change"])) for line in blame["lines"] if line["text"]] == EXPECTED

    def behind(revisions):
        return {share["prompt"]: share["evidence"] for share in sandbox.json("blame", revisions)["sessions"]}

    (sandbox.home / ".gitconfig").write_text("[user]\nname = n\nemail = n@example.com\n")
    person("git init -qb main && git commit -q --allow-empty -m Start && git checkout -qb topic")
    agent = kind(sandbox, model)
    agent.write()
    agent.edit()
    person("printf 'def mine(order):\\n  return order.total\\n' >> price.py")
    agent.shell("commit", "git add price.py && git commit -m 'Add prices'")
    for prompt, command in COMMANDS:
        agent.shell(prompt, command)
    person("echo 'BY_HAND=paid_total(None)+1' >> price.py && git commit -qam 'Add refunds'")
    sandbox.json("import")
    assert behind("HEAD~1") == {"write": "edits", "edit": "edits", "commit": "hash"}

    person(f"{RUFF} format --isolated --no-cache --line-length 80 price.py")
    check("price.py")
    person("git commit -qam Format")
    check("price.py")
    assert behind("HEAD") == {}
    person("mkdir shop && git mv price.py shop/prices.py && git commit -qm Rename")
    check("shop/prices.py")
    person("git checkout -q main && echo x > other && git add other && git commit -qm Other && git rebase main topic")
    check("shop/prices.py")
    assert behind("HEAD~3") == {"write": "edits", "edit": "edits", "commit": "message"}
    person("git checkout -q main && git merge --squash topic && git commit -qm All && git branch -D topic")
    check("shop/prices.py")
    assert behind("HEAD") == dict.fromkeys(["write", "edit", "heredoc", "sed", "printf"], "edits")
