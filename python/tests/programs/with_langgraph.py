"""An agent with one tool, which kills the process if it is asked for the word `crash`."""

import os
import signal
import sys

from langchain.agents import create_agent
from raw_sessions.langgraph import RawSaver


def look_up(word: str) -> str:
    """Looks a word up."""
    if word == "crash" and sys.argv[1] != "--go-on":
        os.kill(os.getpid(), signal.SIGKILL)
    return f"{word} is a kind of quokka"


agent = create_agent("openai:gpt-5", [look_up], checkpointer=RawSaver())
prompt = None if sys.argv[1] == "--go-on" else {"messages": sys.argv[1]}
state = agent.invoke(prompt, {"configurable": {"thread_id": "zoo"}}, durability="sync")
print(state["messages"][-1].text)
