"""Many workers on one thread, with nothing between them but LangGraph's PostgreSQL checkpointer."""

import json
import os
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from langgraph.checkpoint.postgres import PostgresSaver

from langchain_context_eng import recall

from .promises import read_back
from .support import Scripted, ask, build_agent, history, job, thread, wire

URL = os.environ.get("CONTEXT_ENG_POSTGRES_URL")
pytestmark = [
    pytest.mark.skipif(not URL, reason="no PostgreSQL: set CONTEXT_ENG_POSTGRES_URL, as .ci/run does"),
    pytest.mark.parametrize("entry", ["middleware", "hook"]),
]


def work(entry, name, order, fate="lives"):
    command = [sys.executable, "-m", "tests.worker", URL, entry, name, order, fate]
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=Path(__file__).parent.parent, check=False
    )
    assert done.returncode == (-signal.SIGKILL if fate == "dies" else 0), done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_worker_killed_while_compacting_is_replaced_as_if_nothing_had_happened(entry):
    calm, troubled = uuid.uuid4().hex, uuid.uuid4().hex
    first, second = "Order: work until 30", "Order: work until 110"
    expected = work(entry, calm, first) + work(entry, calm, second)
    sent = work(entry, troubled, first) + work(entry, troubled, second, "dies")
    assert 31 < len(sent) < len(expected)
    assert sent + work(entry, troubled, "") == expected
    assert "As before." in str(expected[-1])

    with PostgresSaver.from_conn_string(URL) as saver:
        agent, _ = build_agent(entry, Scripted(), checkpointer=saver, model_limit=6_000)
        stored = agent.get_state(thread(troubled)).values["messages"]
    results = [message.text for message in history(110) if message.type == "tool"]
    handles = [line.split()[0] for line in read_back(stored, "index").splitlines() if " tool " in line[:30]]
    assert [recall(stored, handle) for handle in handles] == results

    # Yet another worker extends the last request, and its model reads the very first result back.
    asked, answered = work(entry, troubled, f"Order: recall {handles[0]}")
    assert asked[: len(expected[-1])] == expected[-1]
    assert answered[-1][1] == results[0]


def test_our_state_adds_under_a_twentieth_to_a_long_threads_checkpoints(entry):
    name = uuid.uuid4().hex
    with PostgresSaver.from_conn_string(URL) as saver:
        saver.setup()
        agent, _ = build_agent(entry, Scripted(script=job(80)), checkpointer=saver, model_limit=8_000)
        assert wire(ask(agent, history(0), thread(name))[:-1]) == wire(history(80))
        rows = saver.conn.execute(
            "select channel, sum(length(blob)) as size from"
            " (select channel, blob, thread_id from checkpoint_blobs"
            " union all select channel, blob, thread_id from checkpoint_writes) stored"
            " where thread_id = %s group by 1",
            (name,),
        )
        sizes = {row["channel"]: row["size"] or 0 for row in rows}
    ours = sum(size for channel, size in sizes.items() if channel.startswith(("context", "llm_input")))
    assert 0 < ours < 0.05 * sizes["messages"]
