"""`raw acp` with the Python SDK and with acpx."""

import asyncio
import contextlib
import json
import os
import subprocess
import time

import acp

REFUSED = 'CALL bash {"command": "touch ran"}'


class Editor:
    def __init__(self):
        self.texts = []
        self.heard = asyncio.Event()

    async def session_update(self, update, **_):
        if update.session_update.endswith("message_chunk"):
            self.texts.append(update.content.text)
            self.heard.set()

    async def request_permission(self, options, **_):
        refusal = next(option for option in options if option.kind == "reject_once")
        return acp.RequestPermissionResponse(outcome={"outcome": "selected", "optionId": refusal.option_id})


@contextlib.asynccontextmanager
async def connect(sandbox):
    editor = Editor()
    async with acp.spawn_agent_process(editor, sandbox.binary, "acp", env=sandbox.env) as (agent, _):
        await agent.initialize(protocol_version=1)
        yield editor, agent


def text(words):
    return [acp.schema.TextContentBlock(type="text", text=words)]


async def loaded(sandbox, session):
    async with connect(sandbox) as (editor, agent):
        await agent.load_session(cwd=str(sandbox.work), session_id=session, mcp_servers=[])
        await agent.close_session(session_id=session)
        return editor.texts


def test_the_sdk_makes_a_session_that_the_terminal_continues(sandbox):
    async def scenario():
        async with connect(sandbox) as (_, agent):
            session = (await agent.new_session(cwd=str(sandbox.work), mcp_servers=[])).session_id
            await agent.prompt(session_id=session, prompt=text("one"))
        sandbox.raw("--resume", session, "two")
        assert await loaded(sandbox, session) == ["one", "reply 1", "two", "reply 2"]

    asyncio.run(scenario())


def test_the_sdk_pages_cancels_refuses_and_brings_its_own_server(sandbox):
    sandbox.configure(rules={"bash": "ask"})
    for _ in range(55):
        sandbox.raw("--shell", "true")

    async def scenario():
        async with connect(sandbox) as (editor, agent):
            first = await agent.list_sessions()
            second = await agent.list_sessions(cursor=first.next_cursor)
            assert len({each.session_id for each in first.sessions + second.sessions}) == 55
            assert second.next_cursor is None

            server = acp.schema.McpServerStdio(name="own", command=sandbox.binary, args=["mcp"], env=[])
            session = (await agent.new_session(cwd=str(sandbox.work), mcp_servers=[server])).session_id
            slow = asyncio.create_task(agent.prompt(session_id=session, prompt=text("SLOW")))
            await editor.heard.wait()
            await agent.cancel(session_id=session)
            assert (await slow).stop_reason == "cancelled"

            await agent.prompt(session_id=session, prompt=text(REFUSED))
            assert sandbox.history(session)[-2].startswith("denied") and not (sandbox.work / "ran").exists()
            await agent.prompt(session_id=session, prompt=text('CALL own__search {"query": "true"}'))
            assert json.loads(sandbox.history(session)[-2])["total_sessions"] == 56

    asyncio.run(scenario())


def test_acpx_makes_lists_cancels_and_refuses(sandbox):
    # acpx refuses a prompt that comes as its idle process ends, so that is left to `sessions close`.
    acpx = [os.environ["ACPX"], "--agent", f"{sandbox.binary} acp", "--ttl", "120"]

    def run(*args):
        done = sandbox.run(*acpx, *args)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run("sessions", "new", "--name", "t")
    run("--format", "quiet", "prompt", "-s", "t", "one")
    [session] = [each["id"] for each in sandbox.json()["sessions"]]
    sandbox.raw("--resume", session, "two")
    assert asyncio.run(loaded(sandbox, session)) == ["one", "reply 1", "two", "reply 2"]

    slow = subprocess.Popen([*acpx, "prompt", "-s", "t", "SLOW"], env=sandbox.env, cwd=sandbox.work)
    while len(sandbox.requests()) < 3 and slow.poll() is None:
        time.sleep(0.05)
    run("cancel", "-s", "t")
    slow.wait(30)
    assert sandbox.json("tree", session)["nodes"][-1]["outcome"] == "cancelled"
    run("sessions", "close", "t")

    for _ in range(50):
        sandbox.raw("--shell", "true")
    first = json.loads(run("--format", "json", "sessions", "list"))
    assert session in run("sessions", "list", "--cursor", first["nextCursor"])

    sandbox.configure(rules={"bash": "ask"})
    assert sandbox.run(*acpx, "--deny-all", "exec", REFUSED).returncode == 5
    assert not (sandbox.work / "ran").exists()
