"""One worker process taking its turn on a thread in PostgreSQL. It prints each request as a line of JSON."""

import json
import os
import re
import signal
import sys

from langgraph.checkpoint.postgres import PostgresSaver

from .support import HANDLE, Scripted, build_agent, call, job_step, shown, summary, thread, wire


def script(messages):
    """Depends on the request alone, so any worker carries on where another stopped."""
    print(json.dumps(wire(messages)), flush=True)
    order = [m.text for m in messages if m.text.startswith("Order:")][-1]
    if "recall" in order:
        if messages[-1].type == "tool":
            return "Recalled."
        calls = [call("recall_context", f"r{h}", handle=h).tool_calls[0] for h in HANDLE.findall(order)]
        return call("recall_context", "r").model_copy(update={"tool_calls": calls})
    done = max(map(int, re.findall(r"Step (\d+)\.", shown(messages))), default=-1) + 1
    return job_step(done) if done < int(order.split()[-1]) else f"Paused after Step {done - 1}."


def die(messages):
    os.kill(os.getpid(), signal.SIGKILL)


def main(url, entry, name, order, fate):
    summarizer = Scripted(script=die if fate == "dies" else lambda messages: summary("As before."))
    with PostgresSaver.from_conn_string(url) as saver:
        saver.setup()
        agent, _ = build_agent(
            entry, Scripted(script=script), checkpointer=saver, model_limit=6_000, summarizer=summarizer
        )
        agent.invoke({"messages": [order]} if order else None, thread(name), durability="sync")


if __name__ == "__main__":
    main(*sys.argv[1:])
