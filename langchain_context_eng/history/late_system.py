"""Whether a system message may keep its role once the conversation has begun."""

from __future__ import annotations

from ..messages.model_names import author_of
from ..providers.request_rules import LateSystem, late_system_for
from .view import View


def kept_in_place(view: View, allowed: LateSystem | None) -> set[int]:
    """The positions, in the history, of the late system messages that need no repair."""
    entries = enumerate(view.entries if view.log.depends_on_provider else ())
    return {
        entry.index
        for place, entry in entries
        if entry.kind == "system" and stays_system(view, place, allowed)
    }


def stays_system(view: View, place: int, allowed: LateSystem | None) -> bool:
    """With `allowed` unknown, the model that wrote the reply before it decides."""
    entries, log = view.entries, view.log
    given = log.by_handle.get(entries[place].handle)
    # A note of ours inside it may quote a tool, which must not gain a system message's authority.
    if entries[place].role != "user" or not given or given.message.content != entries[place].message.content:
        return False
    if allowed is None:
        earlier = (log.steps[number].head for number in reversed(range(entries[place].step)))
        allowed = late_system_for(
            next((author_of(e.message) for e in earlier if e.role == "assistant"), None)
        )
    if allowed is not LateSystem.BEFORE_A_REPLY:
        return allowed is LateSystem.ANYWHERE

    def neighbour(places: range) -> str | None:
        return next((entries[n].role for n in places if entries[n].kind != "system"), None)

    before, after = neighbour(range(place, -1, -1)), neighbour(range(place, len(entries)))
    return before in ("user", "tool") and after in ("assistant", None)
