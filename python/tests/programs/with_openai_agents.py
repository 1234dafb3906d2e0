"""An agent with one tool, which kills the process if it is asked for the word `crash`."""

import os
import signal
import sys

from agents import Agent, Runner, function_tool
from raw_sessions.openai_agents import RawSession


@function_tool
def look_up(word: str) -> str:
    """Looks a word up."""
    if word == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    return f"{word} is a kind of quokka"


agent = Agent(name="Keeper", model="gpt-5", tools=[look_up])
print(Runner.run_sync(agent, sys.argv[1], session=RawSession("zoo", model="gpt-5")).final_output)
