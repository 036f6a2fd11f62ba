"""Keeping Claude's signed thinking valid when what precedes it changes."""

from __future__ import annotations

from .view import View

_NEW_TURN = "[Earlier context was compacted. This is not the user speaking. Carry on with the task.]"
NOTE_TOKENS = 40
"""Room to leave for that note."""


def extends(view: View, earlier: View) -> bool:
    return all(old.key == new.key for old, new in zip(earlier.entries, view.entries, strict=False))


def without_stale_thinking(view: View) -> View:
    """Strips the signed thinking in the view for good: putting it back would void the blocks made since."""
    stale = {entry.handle for entry in view.entries if entry.signed}
    notes = dict(view.decisions.notes)
    if view.log.signed and view.entries[-1].role == "tool":
        # Manual thinking must open the current tool turn. A user-role note starts a new turn.
        notes.setdefault(view.log.steps[-1].head.handle, _NEW_TURN)
    if not stale and notes == view.decisions.notes:
        return view
    return view.with_decisions(unsigned=view.decisions.unsigned | stale, notes=notes)
