"""A scripted model that streams, and running anything in each of the four ways."""

import asyncio
import json
import re

from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk

from .support import Scripted

MODES = ("sync", "async")


class Streaming(Scripted):
    """Streams a word at a time, then its calls. `made` has the words that it got to."""

    made: list = []  # noqa: RUF012

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        reply = self._generate(messages).generations[0].message
        for word in re.findall(r"\s*\S+", reply.text):
            self.made.append(word)
            yield ChatGenerationChunk(message=AIMessageChunk(content=word))
        for index, call in enumerate(reply.tool_calls):
            piece = {"name": call["name"], "args": json.dumps(call["args"]), "id": call["id"], "index": index}
            yield ChatGenerationChunk(message=AIMessageChunk(content="", tool_call_chunks=[piece]))


def invoked(runnable, mode, *args, **kwargs):
    if mode == "sync":
        return runnable.invoke(*args, **kwargs)
    return asyncio.run(runnable.ainvoke(*args, **kwargs))


def collected(stream):
    async def collect():
        return [chunk async for chunk in stream]

    return asyncio.run(collect())


def streamed(runnable, mode, *args, **kwargs):
    if mode == "sync":
        return list(runnable.stream(*args, **kwargs))
    return collected(runnable.astream(*args, **kwargs))
