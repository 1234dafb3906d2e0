"""`raw` as a server for the Python MCP client, and as a client of a Python server."""

import asyncio
import json
import socket
import subprocess
import sys

import acp
import mcp
import pytest
from test_acp import connect, text

SERVER = """
from mcp.server.mcpserver import MCPServer

app = MCPServer("sums")

@app.tool()
def add(a: int, b: int) -> int:
    return a + b

"""
OVER_HTTP = """
import socket, sys, uvicorn
uvicorn.Server(uvicorn.Config(app.streamable_http_app())).run([socket.socket(fileno=int(sys.argv[1]))])
"""

TOOLS = ["search", "read", "grep", "list", "outline", "read_turn", "blame"]


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_the_client_searches_and_reads(sandbox, mode, version):
    sandbox.raw("the otter swims")

    async def scenario():
        server = mcp.StdioServerParameters(command=sandbox.binary, args=["mcp"], env=sandbox.env, cwd=sandbox.work)
        async with mcp.Client(server, mode=mode) as client:
            assert client.protocol_version == version
            assert [tool.name for tool in (await client.list_tools()).tools] == TOOLS
            [found] = json.loads((await client.call_tool("search", {"query": "otters"})).content[0].text)["sessions"]
            place = {"session": found["session"], "anchor": found["excerpts"][0]["anchor"], "start": 4}
            assert json.loads((await client.call_tool("read", place)).content[0].text)["text"] == "otter swims"

    asyncio.run(scenario())


def test_raw_calls_a_tool_of_a_python_server(sandbox):
    sandbox.config["mcp"] = {"servers": {"sums": {"command": sys.executable, "args": ["-c", SERVER + "app.run()"]}}}
    sandbox.configure(mcp=["sums"])
    sandbox.raw('CALL sums__add {"a": 40, "b": 2}')
    sandbox.raw("--continue", 'CALL sums__add {"a": "x"}')
    items = sandbox.json("show", "last")["items"]
    assert (items[2]["text"], items[6]["role"]) == ("42", "tool_error")


@pytest.fixture
def url():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-c", SERVER + OVER_HTTP, str(listener.fileno())]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as server:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
            server.terminate()


def test_raw_calls_a_tool_over_http(sandbox, url):
    sandbox.config["mcp"] = {"servers": {"sums": {"url": url}}}
    sandbox.configure(mcp=["sums"])
    sandbox.raw('CALL sums__add {"a": 40, "b": 2}')
    assert sandbox.history("last")[2] == "42"


def test_an_editor_brings_a_server_over_http(sandbox, url):
    async def scenario():
        async with connect(sandbox) as (_, agent):
            server = acp.schema.HttpMcpServer(type="http", name="sums", url=url, headers=[])
            session = (await agent.new_session(cwd=str(sandbox.work), mcp_servers=[server])).session_id
            await agent.prompt(session_id=session, prompt=text('CALL sums__add {"a": 40, "b": 2}'))
            assert sandbox.history(session)[2] == "42"

    asyncio.run(scenario())
