"""Keeping Claude's signed thinking valid when what precedes it changes."""

from __future__ import annotations

from collections.abc import Sequence

from ..messages.model_names import FIRST_ALWAYS_ADAPTIVE, author_of, claude_generation
from ..messages.reasoning import is_bound
from ..messages.server_tools import halves_of
from .entry import Entry
from .view import View

NOTE_TOKENS = 40
"""Room to leave for the note at a turn break."""


def first_difference(entries: Sequence[Entry], earlier: Sequence[Entry]) -> int | None:
    """None if one list only extends the other."""
    pairs = enumerate(zip(earlier, entries, strict=False))
    return next((n for n, (old, new) in pairs if old.key != new.key or old.signed != new.signed), None)


def without_stale_thinking(view: View, edit: int | None = 0, manual: bool | None = None) -> View:
    """Strips it from the entry at `edit` on, for good: putting it back would void the blocks made since.

    `manual` is whether the request asks for manual thinking. If that is not known, the replies' author tells.
    """
    after = () if edit is None else view.entries[edit:]
    if stale := {entry.handle for entry in after if entry.signed and is_bound(entry.message)}:
        view = view.with_decisions(unsigned=view.decisions.unsigned | stale)
    if manual is not False and _lacks_opening_thought(view) and (manual or _may_think_manually(view)):
        # Manual thinking must open the current tool turn. A user-role note starts a new turn.
        view = view.with_decisions(turn_breaks=view.decisions.turn_breaks | {view.log.steps[-1].head.handle})
    return view


def _lacks_opening_thought(view: View) -> bool:
    """Whether the tool turn has lost the thinking that it began with, and a user turn may end it."""
    if view.entries[-1].role != "tool":
        return False
    opening, running = None, set[str]()
    for entry in reversed(view.entries):
        if entry.role == "user":
            break
        opening = entry if entry.role == "assistant" else opening
    if opening is None or opening.signed or not _began_with_thought(view):
        return False
    for entry in view.entries:
        running ^= {half.id for half in halves_of(entry.message) if half.is_claudes}
    return not running


def _began_with_thought(view: View) -> bool:
    """If no reply since the last user turn has any, thinking is off."""
    log = view.log
    return any(step.head.signed for step in log.steps[log.spoken[-1] if log.spoken else 0 :])


def _may_think_manually(view: View) -> bool:
    latest = next(entry for entry in reversed(view.log.entries) if entry.signed)
    return (claude_generation(author_of(latest.message)) or 0) < FIRST_ALWAYS_ADAPTIVE
