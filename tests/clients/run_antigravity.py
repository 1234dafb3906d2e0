"""Runs one turn of Antigravity's engine in the current folder: run_antigravity.py MODEL_URL PROMPT"""

import asyncio
import sys
from pathlib import Path

from google.antigravity import Agent
from google.antigravity.connections.local.local_openai_connection_config import LocalOpenAIAgentConfig
from google.antigravity.hooks import policy


async def main(url, prompt):
    root = Path.home() / ".gemini/antigravity-cli"
    config = LocalOpenAIAgentConfig(
        model="m",
        base_url=url,
        workspaces=[str(Path.cwd())],
        save_dir=str(root / "conversations"),
        app_data_dir=str(root),
        policies=[policy.allow_all()],
    )
    async with Agent(config) as agent:
        print(await (await agent.chat(prompt)).text())


asyncio.run(main(*sys.argv[1:]))
