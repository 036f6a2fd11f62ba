"""What compaction has decided, as plain data that a checkpoint can hold."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from .cuts import Cut
from .handles import HANDLE
from .log import Log

FORMAT = 2
"""Of all that is stored in a graph's state."""
_BYTES_PER_DECISION = 200


class Summary(NamedTuple):
    text: str
    steps: int
    """It covers this many of the log's first steps."""
    chain: str


class Fold(NamedTuple):
    """The log's first steps, of which only user turns, closing replies and a record stay."""

    steps: int
    chain: str
    """Of the messages folded. Any edit among them voids the fold, whose record might still tell of them."""
    kept: tuple[str, ...] = ()
    """The handles of steps that stay in the view all the same."""
    dropped: int = 0
    """User turns before this step are folded too, unless kept."""
    ledger: str = ""
    """The part of the record that is computed from calls and results."""
    narrative: str = ""
    """The summary, and excerpts of what it does not cover."""
    summary: Summary | None = None
    failures: int = 0
    """Summaries that failed in a row."""
    rest: int = 0
    """Folds to let pass before the summariser is tried again."""
    place: Literal["call", "start", "end", "nowhere"] = "nowhere"
    """The record is the result of a look-up, or it is quoted at the start or the end of a message."""
    host: int = 0
    """The step of that message."""


class Regret(NamedTuple):
    """The agent fetched again what had been hidden from it."""

    round: int
    source: int
    """The step that held it."""
    handle: str
    """Of the new copy."""


@dataclass(frozen=True)
class Decisions:
    cuts: Mapping[str, Cut] = field(default_factory=dict)
    """By handle."""
    fold: Fold | None = None
    notes: Mapping[str, str] = field(default_factory=dict)
    """Text of ours that ends a step's last message, by the step's handle."""
    turn_breaks: frozenset[str] = frozenset()
    """The handles of steps that a user-role note follows, because a provider demands a new turn there."""
    unsigned: frozenset[str] = frozenset()
    """The handles of replies whose signed thinking no longer matches what precedes it."""
    preface: str = ""
    """A system message of ours, which follows the caller's."""
    round: int = 0
    """When the engine last compacted."""
    lasting: tuple[int, ...] = ()
    """Counts of leading entries that the next compaction should leave alone, most lasting first."""
    regrets: tuple[Regret, ...] = ()
    """The latest, oldest first."""
    truce: int = 0
    """The round until which nothing is hidden to save money, because the agent was starved."""

    @cached_property
    def data(self) -> dict[str, Any]:
        fold = None
        if self.fold:
            summary = self.fold.summary and self.fold.summary._asdict()
            fold = {**self.fold._asdict(), "kept": list(self.fold.kept), "summary": summary}
        return {
            "version": FORMAT,
            "cuts": {handle: list(cut) for handle, cut in self.cuts.items()},
            "fold": fold,
            "notes": dict(self.notes),
            "turn_breaks": sorted(self.turn_breaks),
            "unsigned": sorted(self.unsigned),
            "preface": self.preface,
            "round": self.round,
            "lasting": list(self.lasting),
            "regrets": [regret._asdict() for regret in self.regrets],
            "truce": self.truce,
        }

    @cached_property
    def size(self) -> int:
        """About how many bytes they take."""
        fold = self.fold or Fold(0, "")
        texts = (
            fold.ledger,
            fold.narrative,
            *self.notes.values(),
            *(cut.detail for cut in self.cuts.values()),
        )
        return sum(map(len, texts)) + _BYTES_PER_DECISION * (len(self.cuts) + len(self.unsigned))

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Decisions:
        if fold := data["fold"]:
            summary = fold["summary"] and Summary(**fold["summary"])
            fold = Fold(**{**fold, "kept": tuple(fold["kept"]), "summary": summary})
        cuts = {handle: Cut(*cut) for handle, cut in data["cuts"].items()}
        return cls(
            cuts=cuts,
            fold=fold,
            notes=dict(data["notes"]),
            turn_breaks=frozenset(data["turn_breaks"]),
            unsigned=frozenset(data["unsigned"]),
            preface=data["preface"],
            round=data["round"],
            lasting=tuple(data["lasting"]),
            regrets=tuple(Regret(**regret) for regret in data["regrets"]),
            truce=data["truce"],
        )

    def valid_for(self, log: Log) -> Decisions:
        """Without whatever an edit or a rewind of the log has made untrue."""
        fold = self.fold
        # A summary made ahead of time reaches past its fold, so both are checked.
        if fold is None or (covers(log, fold) and covers(log, fold.summary or fold)):
            return self
        cuts = {handle: cut for handle, cut in self.cuts.items() if cut.kind != "excerpt"}
        return replace(self, fold=None, cuts=cuts, lasting=())

    def relaxed(self, log: Log) -> Decisions:
        """Without what only a full window excuses, and without cuts or notes that point at what has gone."""
        unseen = {entry.handle for step in log.steps[log.newest :] for entry in step.entries}

        def holds(handle: str, cut: Cut) -> bool:
            entry = log.by_handle.get(handle)
            successor_stays = cut.kind != "repeat" or cut.detail in log.by_handle
            if entry and cut.kind == "offload" and entry.origin != entry.key:
                return False  # the saved copy may hold what has since been redacted
            return entry is not None and entry.kind != "user" and handle not in unseen and successor_stays

        cuts = {handle: cut for handle, cut in self.cuts.items() if holds(handle, cut)}
        # User turns that were dropped may fit again, so that fold is made anew.
        fold = self.fold if self.fold and self.fold.steps <= log.newest and not self.fold.dropped else None
        if fold is None:
            cuts = {handle: cut for handle, cut in cuts.items() if cut.kind != "excerpt"}
        notes = {
            handle: note
            for handle, note in self.notes.items()
            if handle in log.by_handle and all(log.find(named[0]) for named in HANDLE.finditer(note))
        }
        regrets = tuple(regret for regret in self.regrets if regret.handle in log.by_handle)
        unsigned = frozenset(handle for handle in self.unsigned if handle in log.by_handle)
        return replace(self, cuts=cuts, fold=fold, notes=notes, unsigned=unsigned, regrets=regrets)


def check_version(data: Mapping[str, Any]) -> None:
    if data.get("version") not in range(1, FORMAT + 1):
        raise ValueError(
            f"This thread's context state has format {data.get('version')!r}, and this release reads "
            f"formats up to {FORMAT}. Upgrade langchain-context-eng."
        )


def covers(log: Log, span: Fold | Summary) -> bool:
    return span.steps <= len(log.steps) and log.chain_before(span.steps) == span.chain


NO_DECISIONS = Decisions()
