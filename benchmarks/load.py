"""Real agents under load: `python -m benchmarks.load [crowd|marathon|giant|memory|stored]`."""

import asyncio
import gc
import logging
import re
import statistics
import sys
import time
import tracemalloc
import types
from concurrent.futures import ThreadPoolExecutor

from langchain.agents import create_agent
from langchain_core.messages import HumanMessage, ToolMessage

from langchain_context_eng import ContextMiddleware, recall
from langchain_context_eng.review.replay.stopwatch import Stopwatch
from tests.support import (
    HANDLE,
    TASK,
    Scripted,
    ask,
    assert_valid,
    build_agent,
    call,
    history,
    job,
    job_step,
    read_file,
    shown,
    thread,
    tokens,
    write_file,
)

TOOLS = [read_file, write_file]


class Collections:
    """Time in Python's garbage collector, which pauses whatever code happens to be running."""

    seconds = longest = 0.0

    def __call__(self, phase, info):
        if phase == "start":
            self.started = time.thread_time()
        else:
            spent = time.thread_time() - self.started
            self.seconds, self.longest = self.seconds + spent, max(self.longest, spent)


class Watched(ContextMiddleware):
    """Notes how long its own code holds the event loop at a stretch."""

    def __init__(self, **options):
        super().__init__(**options)
        self.holds, self.in_handler, self.collections = [], 0.0, Collections()
        gc.callbacks[:] = [self.collections]

    def clock(self):
        return time.thread_time() - self.in_handler - self.collections.seconds

    @types.coroutine
    def timed(self, coroutine, note):
        while True:
            started = self.clock()
            try:
                awaited = coroutine.send(None)
            except StopIteration as done:
                return done.value
            finally:
                note(self.clock() - started)
            yield awaited

    async def awrap_model_call(self, request, handler):
        def exclude(seconds):
            self.in_handler += seconds

        step = super().awrap_model_call(request, lambda request: self.timed(handler(request), exclude))
        return await self.timed(step, self.holds.append)

    def report(self):
        held = f"longest hold of the loop {1000 * max(self.holds):.1f} ms; " if self.holds else ""
        return f"{held}longest garbage collection {1000 * self.collections.longest:.0f} ms"


def crowd(conversations=200, steps=24):
    def script(messages):
        """Every file is named after the conversation, so anything that crossed would show."""
        text, owner = shown(messages), messages[0].text
        del model.requests[:], model.bound[:]  # or the collector would search them too
        assert_valid(messages)
        assert set(re.findall(r"tenant\d+", text)) == {owner} and (tokens(messages) < 4_000 or not managed)
        done = max(map(int, re.findall(r"Step (\d+)", text)), default=-1) + 1
        return (
            call("read_file", f"c{done}", f"Step {done}.", path=f"{owner}/{done}")
            if done < steps
            else "Done."
        )

    jobs = [({"messages": [f"tenant{n}"]}, thread(str(n))) for n in range(conversations)]
    model = Scripted(script=script)
    for mode, managed in (("asyncio", False), ("asyncio", True), ("threads", True)):
        ours = Watched(model_limit=4_000)
        agent = create_agent(model, TOOLS, middleware=[ours] * managed)

        async def together(agent=agent):
            return await asyncio.gather(*(agent.ainvoke(*each) for each in jobs))

        started = time.perf_counter()
        with ThreadPoolExecutor(conversations) as pool:
            results = (
                asyncio.run(together())
                if mode == "asyncio"
                else pool.map(agent.invoke, *zip(*jobs, strict=True))
            )
            finished = sum(result["messages"][-1].text == "Done." for result in results)
        figures = f"{finished} of {conversations} finished, in {time.perf_counter() - started:.0f} s"
        print(f"{mode}, {'with' if managed else 'without'} the middleware: {figures}; {ours.report()}")


def marathon(steps=5_000):
    stopwatch, times, sizes = Stopwatch(), [], []

    def script(messages):
        times.append(1000 * stopwatch.lap())
        sizes.append(tokens(model.requests.pop()))
        return job_step(len(times) - 1) if len(times) <= steps else "Done."

    model, ours = Scripted(script=script), ContextMiddleware(model_limit=128_000)
    ask(create_agent(model, TOOLS, middleware=[stopwatch.watching(ours)]), TASK)
    first, last = (statistics.median(part) for part in (times[:500], times[-500:]))
    print(
        f"{steps:,} steps: median {first:.2f} ms over the first 500 and {last:.2f} ms over the last; "
        f"largest request {max(sizes):,} tokens; {ours.telemetry('t').compactions} compactions"
    )


def giant(megabytes=50):
    text = '{"id": 12345, "ok": true}' * (megabytes * 40_000)
    given = [*history(3), call("export", "big"), ToolMessage(text, tool_call_id="big")]
    model, ours = Scripted(), Watched(model_limit=128_000)
    started = time.perf_counter()
    stored = ask(create_agent(model, TOOLS, middleware=[ours]), given, mode="async")
    seconds, (request,) = time.perf_counter() - started, model.requests
    assert recall(stored, HANDLE.search(request[-1].text)[0], len(text) - 100) == text[-100:]
    print(f"{megabytes} MB result: sent as {tokens(request):,} tokens in {seconds:.2f} s; {ours.report()}")


def memory(threads=(250, 500, 1_000, 2_000)):
    model = Scripted(script=lambda messages: model.requests.clear() or model.bound.clear() or "Done.")
    agent = create_agent(model, TOOLS, middleware=[ContextMiddleware(model_limit=128_000)])
    pattern = history(40, words=800)
    tracemalloc.start()
    for number in range(1, max(threads) + 1):
        own = [m.model_copy(update={"content": f"{number} {m.text}"}) for m in pattern[1:]]
        ask(agent, [HumanMessage(f"Task {number}"), *own], thread(str(number)))
        if number in threads:
            gc.collect()
            held = tracemalloc.get_traced_memory()[0] / 1e6
            print(f"{number:,} threads of {tokens(own):,} tokens: {held:.0f} MB held")
    tracemalloc.stop()


def stored(steps=200):
    for entry in ("middleware", "hook"):
        agent, _ = build_agent(entry, Scripted(script=job(steps)), model_limit=32_000)
        ask(agent, TASK)
        saver, sizes = agent.checkpointer, {True: 0, False: 0}
        blobs = [(key[2], blob) for key, blob in saver.blobs.items()]
        for channel, (_, data) in blobs + [
            write[1:3] for task in saver.writes.values() for write in task.values()
        ]:
            sizes[channel.startswith(("context", "llm_input"))] += len(data)
        print(f"{entry}, {steps} steps: our state adds {sizes[True] / sizes[False]:.2%} to the checkpoints")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for name in sys.argv[1:] or ("crowd", "marathon", "giant", "memory", "stored"):
        globals()[name]()
