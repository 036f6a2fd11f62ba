"""Moving large tool results to files or a store."""

from __future__ import annotations

import os
from collections.abc import Iterable

from langgraph.store.base import BaseStore

from .. import options
from ..compaction.masking import smaller_only
from ..effects import Routine
from ..history.cuts import Cut
from ..history.entry import Entry
from ..history.pages import RECALL_TOOL
from ..history.view import View
from ..memo import MEGABYTE, Memo
from ..messages.content import attachments_of
from ..scanning.reporting import thread_of
from ..scanning.request import Request
from ..scanning.result import Compacted
from ..scanning.scanner import OnError, Scanner
from ..tokens.counter import CounterLike
from .offload_stores import Files, Store
from .results import is_hidden, results_in


class ToolOutputOffloadScanner(Scanner):
    """Saves each result over `max_output_tokens`, and shows its place, a preview and a handle instead.

    The metadata has `offloaded_count` and `locations`.
    """

    def __init__(
        self,
        max_output_tokens: int = 2000,
        scratch_dir: str | os.PathLike[str] | None = None,
        on_error: OnError = "ignore",
        *,
        store: BaseStore | None = None,
        exclude_tools: Iterable[str] = (),
        counter: CounterLike | None = None,
    ) -> None:
        super().__init__(on_error, counter=counter)
        if not isinstance(scratch_dir, str | os.PathLike | None) or scratch_dir == "":
            raise TypeError(f"scratch_dir must be a path, not {scratch_dir!r:.80}")
        if not isinstance(store, BaseStore | None):
            raise TypeError(f"store must be a LangGraph BaseStore, not {store!r:.80}")
        if store is not None and scratch_dir is not None:
            raise ValueError("scratch_dir and store cannot both be given")
        self.max_output_tokens = options.whole_number("max_output_tokens", max_output_tokens)
        self.keep_tools = frozenset(options.strings("exclude_tools", exclude_tools))
        self.exclude_tools = self.keep_tools | {RECALL_TOOL}  # an offloaded page could never be read
        self._place = Files(scratch_dir) if store is None else Store(store)
        self._saved: Memo[tuple[str | None, str], Cut] = Memo(16 * MEGABYTE)

    @property
    def scratch_dir(self) -> str | None:
        """By default a temporary directory, made on first access. None where results go to a store."""
        return self._place.directory if isinstance(self._place, Files) else None

    def scan(self, request: Request) -> Routine[Compacted]:
        view, thread = request.view, thread_of(request.config)
        cuts, failures = {}, []
        for result in results_in(view, self.exclude_tools | request.keep_tools):
            if result.tokens <= self.max_output_tokens or not _can_offload(view, result):
                continue
            # A new result is saved even if its like was once, since that copy may have been cleared away.
            cut = self._saved.get((thread, result.key)) if result.step < view.settled else None
            if cut is None:
                try:
                    cut = Cut("offload", detail=(yield self._place.saving(result.text, thread)))
                except Exception as error:  # each store fails in its own way
                    if self.on_error == "raise":
                        raise
                    failures.append(f"{type(error).__name__}: {error!s:.200}")
                    continue
                self._saved.put((thread, result.key), cut)
            cuts[result.handle] = cut
        cuts = smaller_only(view, cuts) if cuts else cuts
        metadata = {"offloaded_count": len(cuts), "locations": [cut.detail for cut in cuts.values()]}
        problem = f"could not save {len(failures)} result(s), kept whole: {failures[0]}" if failures else None
        return Compacted(view.with_cuts(cuts), metadata, problem)


def _can_offload(view: View, result: Entry) -> bool:
    # Only text is saved, so a result with media stays.
    return not (is_hidden(view, result) or view.log.is_pinned(result) or attachments_of(result.message))
