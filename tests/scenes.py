"""Histories written move by move, and the requests that an entry point makes of them."""

from itertools import count

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from .histories import request_points
from .promises import Driver, assert_kept
from .reacting import document
from .support import shown

_ids = count()


def step(tool, result, said="", /, *, failed=False, **args):
    made = {"name": tool, "args": args, "id": f"s{next(_ids)}"}
    status = "error" if failed else "success"
    return [AIMessage(said, tool_calls=[made]), ToolMessage(result, tool_call_id=made["id"], status=status)]


def work(steps, tokens=700):
    """Reading that nothing later depends on."""
    names = [f"survey/{next(_ids)}.txt" for _ in range(steps)]
    return [message for name in names for message in step("read_file", document(name, tokens), path=name)]


def exchange(turn, moves, reply):
    return [HumanMessage(turn), *moves, AIMessage(reply)]


def last_request(history, window=8_000, entry="pipeline", every=8, **options):
    """After the entry point has seen the history grow. If masks were enough, it is then asked to fold."""
    driver = Driver(entry, model_limit=window, **options)
    for length in request_points(history)[::-every][::-1]:
        sent = driver.send(history[:length])
    if len(sent.request) >= len(history):
        sent = driver.send([*history, *step("compact_context", "Compacted.")])
    assert_kept(sent, window)
    assert len(sent.request) < len(history), "nothing was folded"
    return sent.request


def after_work(moves, window=8_000, steps=24, **options):
    """The text that the model is sent, long after those moves."""
    return shown(
        last_request([HumanMessage("Look after the plant."), *moves, *work(steps)], window, **options)
    )


def line_with(phrase, text):
    (line,) = (line for line in text.splitlines() if phrase in line)
    return line
