"""Compacting when asked to, by the application or by the agent."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from langchain_core.runnables import RunnableConfig

from ..compaction.policy import COMPACT_TOOL
from ..effects import Effect, Routine, arun, run
from ..messages.inputs import as_messages
from ..providers.description import describe
from ..scanning.state import DECISIONS
from ..tooling import Tool
from .call import Demand, ModelCall
from .checking import open_rewritten
from .engine import EntryPoint
from .fitting import fit
from .keeping import state_update
from .reading import conversation_of, read
from .summarising import summarise
from .thinking import strip_stale_thinking


class CompactionResult(NamedTuple):
    """The tokens of the thread's messages, as the model would be sent them."""

    tokens_before: int
    tokens_after: int


def _compact_context() -> str:
    # The engine acts on seeing this result, so the tool needs no state and works with every entry point.
    return "Earlier steps are now compacted."


compact_context = Tool.from_function(
    _compact_context,
    name=COMPACT_TOOL,
    description="Replaces earlier steps with a short record. Call it between tasks. Returns a confirmation.",
)


class GraphEntryPoint(EntryPoint):
    def compact(self, graph: Any, config: RunnableConfig) -> CompactionResult:
        """Compacts a thread of a graph with a checkpointer now. Its messages stay as they are.

        Behind a middleware that rewrites messages, that is left to the next model call.
        """
        return run(self._compact(graph, config))

    async def acompact(self, graph: Any, config: RunnableConfig) -> CompactionResult:
        return await arun(self._compact(graph, config))

    def _compact(self, graph: Any, config: RunnableConfig) -> Routine[CompactionResult]:
        snapshot = yield Effect(partial(graph.get_state, config), partial(graph.aget_state, config))
        messages = as_messages(snapshot.values.get("messages", ()))
        if snapshot.next:
            raise ValueError(
                f"This thread is paused before {snapshot.next}. Compact it once its run has ended."
            )
        if not messages:
            return CompactionResult(0, 0)
        provider = replace(describe(None), window=self.engine.model_limit)
        call = ModelCall.of(self.engine, messages, config, None, provider, snapshot.values)
        call.demand = Demand("requested", everything=True)
        yield from read(call)
        yield from open_rewritten(call)
        # What a middleware further out makes of the history is seen only in a model call.
        record = call.record
        record.compaction_owed = record.rewritten and not call.log.has_passed(record.last.chain)
        for each in () if record.compaction_owed else (fit, summarise, strip_stale_thinking):
            yield from each(call) or ()
        yield from call.publish()
        # The next request is not meant to extend the last.
        self.engine.last_requests.pop(conversation_of(call, call.log.chain))
        changes = state_update(call)
        if record.compaction_owed:  # its decisions are about that other text
            changes.pop(DECISIONS, None)
        update = (config, changes)
        yield Effect(partial(graph.update_state, *update), partial(graph.aupdate_state, *update))
        return CompactionResult(call.opened.tokens, call.view.tokens)
