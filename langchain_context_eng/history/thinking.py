"""Keeping Claude's signed thinking valid when what precedes it changes."""

from __future__ import annotations

from .view import View

NOTE_TOKENS = 40
"""Room to leave for the note at a turn break."""


def extends(view: View, earlier: View) -> bool:
    return all(old.key == new.key for old, new in zip(earlier.entries, view.entries, strict=False))


def without_stale_thinking(view: View) -> View:
    """Strips the signed thinking in the view for good: putting it back would void the blocks made since."""
    stale = {entry.handle for entry in view.entries if entry.signed}
    breaks = view.decisions.turn_breaks
    if view.log.signed and view.entries[-1].role == "tool":
        # Manual thinking must open the current tool turn. A user-role note starts a new turn.
        breaks |= {view.log.steps[-1].head.handle}
    if not stale and breaks == view.decisions.turn_breaks:
        return view
    return view.with_decisions(unsigned=view.decisions.unsigned | stale, turn_breaks=breaks)
