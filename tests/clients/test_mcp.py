"""`raw` as a server for the Python MCP client, and as a client of a Python server."""

import asyncio
import json
import sys

import mcp
import pytest

SERVER = """
from mcp.server.mcpserver import MCPServer

app = MCPServer("sums")

@app.tool()
def add(a: int, b: int) -> int:
    return a + b

app.run()
"""


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_the_client_searches_and_reads(sandbox, mode, version):
    sandbox.raw("the otter swims")

    async def scenario():
        server = mcp.StdioServerParameters(command=sandbox.binary, args=["mcp"], env=sandbox.env, cwd=sandbox.work)
        async with mcp.Client(server, mode=mode) as client:
            assert client.protocol_version == version
            assert [tool.name for tool in (await client.list_tools()).tools] == ["search", "read"]
            [found] = json.loads((await client.call_tool("search", {"query": "otters"})).content[0].text)["sessions"]
            place = {"session": found["session"], "anchor": found["excerpts"][0]["anchor"], "start": 4}
            assert json.loads((await client.call_tool("read", place)).content[0].text)["text"] == "otter swims"

    asyncio.run(scenario())


def test_raw_calls_a_tool_of_a_python_server(sandbox):
    sandbox.config["mcp"] = {"servers": {"sums": {"command": sys.executable, "args": ["-c", SERVER]}}}
    sandbox.configure(mcp=["sums"])
    sandbox.raw('CALL sums__add {"a": 40, "b": 2}')
    sandbox.raw("--continue", 'CALL sums__add {"a": "x"}')
    items = sandbox.json("show", "last")["items"]
    assert (items[2]["text"], items[6]["role"]) == ("42", "tool_error")
