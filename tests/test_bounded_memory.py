"""What the process remembers is bounded in bytes, yet a conversation of any size is read only once."""

import base64
import gc
import json
import struct
import tracemalloc
import weakref
from contextlib import suppress
from itertools import count, islice

import pytest
from langchain_core.messages import (
    AIMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    messages_from_dict,
    messages_to_dict,
)
from langchain_core.tools import tool

from langchain_context_eng import (
    CacheBreakDetector,
    TokenCounter,
)
from langchain_context_eng.history.reader import read_log
from langchain_context_eng.memo import MEGABYTE, Memo
from langchain_context_eng.search.text_index import Source, TextIndex

from .support import (
    TASK,
    Scripted,
    Shouting,
    ask,
    build_agent,
    call,
    each_entry,
    history,
    prose,
    talk,
    thread,
)

MOST_HELD = 200 * MEGABYTE
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 1024, 768)
_names = map("conversation {}".format, count())


class Table:
    """An artifact that says it is large, so that the test need not be."""

    size = 10 * MEGABYTE

    def __sizeof__(self):
        return self.size


class Forgetful(Scripted):
    def _generate(self, *args, **kwargs):
        try:
            return super()._generate(*args, **kwargs)
        finally:
            self.requests.clear()


class Tallying(TokenCounter):
    """Notes each message that is read."""

    read = 0

    def text(self, text):
        return len(text) // 4

    def message(self, message):
        self.read += 1
        return super().message(message)


def allocated(work):
    """The bytes that are still held after the work, and its result."""
    tracemalloc.start()
    try:
        result = work()
        gc.collect()
        return tracemalloc.get_traced_memory()[0], result
    finally:
        tracemalloc.stop()


@each_entry
@pytest.mark.parametrize("ending", ["answered", "failed", "rewritten"])
def test_the_artifacts_of_finished_conversations_are_let_go(entry, ending):
    tables = weakref.WeakSet()

    def script(messages):
        if messages[-1].type == "human":
            return call("query", next(_names))
        if ending == "failed":
            raise ConnectionError
        return "Done."

    @tool(response_format="content_and_artifact")
    def query():
        """Returns a table."""
        tables.add(table := Table())
        return "1,000 rows", table

    options = {"scanners": [Shouting()]} if ending == "rewritten" else {}
    agent, _ = build_agent(
        entry, Forgetful(script=script), [query], checkpointer=False, model_limit=8_000, **options
    )
    for _ in range(40):
        with suppress(ConnectionError):
            ask(agent, name := next(_names), thread(name))
    gc.collect()
    assert len(tables) * Table.size < MOST_HELD


def picture(name):
    data = base64.b64encode(PNG + name.encode() + bytes(6 * MEGABYTE)).decode()
    return [HumanMessage([{"type": "image", "mime_type": "image/png", "base64": data}])]


def instructions(name):
    return [SystemMessage(name + " " * 8 * MEGABYTE), HumanMessage(name)]


@pytest.mark.parametrize(("entry", "make"), [("middleware", picture), ("pipeline", instructions)])
def test_large_finished_conversations_are_let_go(entry, make):
    options = {"model_limit": 10**8, "counter": Tallying(), "scanners": [CacheBreakDetector()]}
    agent, _ = build_agent(entry, Forgetful(), (), checkpointer=False, **options)
    held, _ = allocated(lambda: [bool(ask(agent, make(name), thread(name))) for name in islice(_names, 32)])
    assert held < MOST_HELD


def with_logprobs():
    scores = [{"token": f"t{n}", "logprob": -n / 7, "bytes": [116, n]} for n in range(5_000)]
    return [HumanMessage(TASK), AIMessage("Yes.", response_metadata={"logprobs": {"content": scores}})]


SHAPES = {
    "tools": lambda: history(150),
    "short turns": lambda: talk(300, words=3),
    "prose": lambda: talk(100, words=800),
    "names": lambda: [
        m.model_copy(update={"content": " ".join(f"id_{n}_{k}" for k in range(300))})
        if m.type == "tool"
        else m
        for n, m in enumerate(history(60))
    ],
    "Chinese": lambda: [
        m.model_copy(update={"content": f"{n}数据已更新。" * 300}) for n, m in enumerate(talk(60))
    ],
    "system prompt": lambda: [SystemMessage(prose(2_000) * 40), HumanMessage(TASK)],
    "logprobs": with_logprobs,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_log_is_charged_for_about_what_it_holds(shape):
    def read():
        messages = SHAPES[shape]()
        for _ in range(2):  # as a checkpointer makes them anew for each run
            log = read_log(
                messages := messages_from_dict(json.loads(json.dumps(messages_to_dict(messages)))),
                reader=name,
            )
        for entry in log.entries:
            assert entry.names is not None  # as a compaction leaves them
        return log

    name = next(_names)
    read_log(SHAPES[shape]())
    held, log = allocated(read)
    assert held / 1.5 < log.size < 3 * held


@pytest.mark.parametrize("shape", ["tools", "short turns", "names", "Chinese"])
def test_a_search_index_is_charged_for_about_what_it_holds(shape):
    def indexed():
        return TextIndex([Source(message.text) for message in SHAPES[shape]()])

    for _ in range(2):  # the shared vocabulary has its own bound, and may be cleared once on the way
        indexed()
    held, index = allocated(indexed)
    assert held / 1.5 < index.size < 3 * held


def one_vast_result():
    return [
        HumanMessage(TASK),
        call("dump", "d"),
        ToolMessage("1,000 rows", tool_call_id="d", artifact=[Table() for _ in range(30)]),
    ]


@each_entry
@pytest.mark.parametrize("scanners", [None, [Shouting()]], ids=["default", "rewritten"])
def test_a_conversation_larger_than_any_cache_is_read_once(entry, scanners):
    counter, tallies = Tallying(), []

    def script(messages):
        tallies.append(counter.read)
        return call("read_file", f"r{len(tallies)}", path="a.py") if len(tallies) < 4 else "Done."

    options = {"counter": counter, "scanners": scanners, "model_limit": 10**6}
    agent, _ = build_agent(entry, Scripted(script=script), checkpointer=False, **options)
    ask(agent, [*one_vast_result(), *history(50, words=5)[1:]], thread(next(_names)))
    assert tallies[0] > 100 and tallies[-1] - tallies[0] < 20


def test_a_former_conversation_does_not_displace_the_current_one():
    memo = Memo(8 * MEGABYTE)
    for key, lane in [("old", 1), ("old too", 2), ("new", 1), ("new too", 2)]:
        memo.put(key, key, 6_500_000, lane)
    assert memo.get("new") and memo.get("new too")


def test_only_the_newest_outsized_value_of_a_lane_is_kept():
    memo = Memo(8 * MEGABYTE)
    for key, size, lane in [("a", 2, 1), ("b", 50, 1), ("c", 50, 1), ("d", 50, 2), ("e", 50, None)]:
        memo.put(key, key, size * MEGABYTE, lane)
    assert [key for key in "abcde" if memo.get(key)] == ["a", "c", "d"]
    for key in range(8):
        memo.put(key, key, MEGABYTE)
    assert not any(map(memo.get, "acd"))
