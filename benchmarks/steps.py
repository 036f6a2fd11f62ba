"""A step's cost through each entry point, beside `trim_messages`: `python -m benchmarks.steps`."""

import asyncio
import itertools
import logging
import statistics
import time
from functools import partial

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, convert_to_openai_messages, trim_messages
from langchain_core.messages.utils import count_tokens_approximately

from langchain_context_eng import ContextMiddleware, ContextPipeline, create_pre_model_hook, recall_context
from tests.support import Scripted, history, read_file, write_file

WINDOW, STEPS, SIZES = 128_000, 60, (20, 200, 2_000, 20_000)
TOOLS = [recall_context, read_file, write_file]
RESPONSE = ModelResponse([AIMessage("Done.")])


def middleware(awaited=False):
    ours, model, state = ContextMiddleware(model_limit=WINDOW), Scripted(), {}

    async def answer(request):
        return RESPONSE

    def step(messages):
        state["messages"] = messages
        request = ModelRequest(model=model, messages=messages, tools=TOOLS, state=state)
        if awaited:
            response = LOOP.run_until_complete(ours.awrap_model_call(request, answer))
        else:
            response = ours.wrap_model_call(request, lambda request: RESPONSE)
        state.update(response.command.update)

    return step


def hook():
    ours, state = create_pre_model_hook(WINDOW, tools=TOOLS), {}
    return lambda messages: state.update(ours.invoke({**state, "messages": messages}))


def pipeline():
    return ContextPipeline(WINDOW, tools=TOOLS).invoke


def trim():
    return partial(trim_messages, max_tokens=WINDOW * 3 // 4, token_counter=count_tokens_approximately)


LOOP = asyncio.new_event_loop()
SUBJECTS = {
    "`trim_messages`": (trim, list),
    "Middleware": (middleware, list),
    "Middleware, async": (partial(middleware, awaited=True), list),
    "Hook": (hook, list),
    "Pipeline": (pipeline, list),
    "`trim_messages`, on dicts": (trim, convert_to_openai_messages),
    "Pipeline, on dicts": (pipeline, convert_to_openai_messages),
}


def measure(make, form, size):
    """Milliseconds for the first call, and the median of the steps that follow."""
    messages, step, times = form(history(size // 2 + STEPS)), make(), []
    for length in itertools.islice(range(size + 1, len(messages), 2), STEPS if size < 20_000 else 15):
        given, started = messages[:length], time.perf_counter()
        step(given)
        times.append(1000 * (time.perf_counter() - started))
    return times[0], statistics.median(times[1:])


def main():
    logging.disable(logging.WARNING)
    print("| Messages |", " | ".join(f"{size:,}" for size in SIZES), "|\n|---|" + "---:|" * len(SIZES))
    for name, (make, form) in SUBJECTS.items():
        measure(make, form, 20)
        figures = [measure(make, form, size) for size in SIZES]
        if make is trim:
            peer = figures
        cells = (
            f"{step:.2f} ({step / theirs:.2f}×; first {first:,.0f})"
            for (first, step), (_, theirs) in zip(figures, peer, strict=True)
        )
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
