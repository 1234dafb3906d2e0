"""An agent with one tool, which kills the process and Claude Code if it is asked for the word `crash`."""

import asyncio
import os
import signal
import sys

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, ResultMessage, create_sdk_mcp_server, tool
from raw_sessions import Store
from raw_sessions.claude import RawSessionStore


def has_saved_the_call():
    with Store() as store:
        return any('"crash"' in item.message.text for it in store.sessions() for item in store.items(it))


@tool("look_up", "Looks a word up.", {"word": str})
async def look_up(arguments):
    if arguments["word"] == "crash":
        # The SDK passes entries on in the background, and what it has not passed on is no store's to keep.
        while not await asyncio.to_thread(has_saved_the_call):
            await asyncio.sleep(0.05)
        os.killpg(0, signal.SIGKILL)
    return {"content": [{"type": "text", "text": f"{arguments['word']} is a kind of quokka"}]}


async def main():
    options = ClaudeAgentOptions(
        model="claude-sonnet-4-5",
        mcp_servers={"zoo": create_sdk_mcp_server("zoo", tools=[look_up])},
        allowed_tools=["mcp__zoo__look_up"],
        session_store=RawSessionStore(),
        session_store_flush="eager",
        continue_conversation=True,
    )
    async with ClaudeSDKClient(options) as client:
        await client.query(sys.argv[1])
        async for message in client.receive_response():
            if isinstance(message, ResultMessage):
                print(message.result)


# The group that is killed has only this process and its children.
os.setpgid(0, 0)
asyncio.run(main())
