"""Notes that the agent keeps for itself. Each is a pinned result, so compaction leaves it in the view."""

from typing import Annotated, Any, NamedTuple

from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_core.tools import ToolException

from ..history.artifacts import Collector, kept_in
from ..history.entry import Entry
from ..history.log import Log
from ..history.quoting import brief
from ..messages.metadata import KEY, pin
from ..tooling import Tool
from .recall import log_of, page_tokens_for

NOTE_TOOL = "write_note"
_TITLE = 60
_STEP_TOKENS = 60  # the call stays in the view with its note


class _Note(NamedTuple):
    slot: str
    title: str
    text: str


def notes_in(log: Log) -> dict[str, str]:
    """By title."""
    return {note.title: note.text for note in _slots(log).values() if note.text}


def _slots(log: Log) -> dict[str, _Note]:
    return {note.slot: note for note in _all_notes(log)}


def _note_in(entry: Entry) -> list[_Note]:
    return [_Note(**note)] if (note := kept_in(entry).get("note")) else []


_all_notes = Collector(_note_in)


def _write_note(
    title: Annotated[str, "Reusing a title replaces that note."],
    text: Annotated[str, "Empty deletes the note."],
    runtime: ToolRuntime[Any, Any],
) -> ToolMessage:
    log, title, text = log_of(runtime), brief(title, _TITLE), text.strip()
    slots, notes = _slots(log), notes_in(log)
    if not title or not (text or title in notes):
        raise ToolException(f"Give a title and a text. The notes so far: {', '.join(notes) or 'none'}.")
    # Calls in one reply run together and cannot see each other's results, so each allows for those before it.
    earlier = _earlier_calls(log, runtime.tool_call_id)
    after = {**notes, **earlier, title: text}
    needed, room = _tokens(after, log), page_tokens_for(runtime)
    if needed > room and len(text) >= len(notes.get(title, "")):
        raise ToolException(
            f"Notes would take {needed} tokens and may take {room}. Shorten this one, or first shorten or "
            f"delete another: {', '.join(notes) or 'there are none'}."
        )
    # A deletion is pinned too, to release the note. Reusing its slot releases the deletion in turn.
    own = [note.slot for note in slots.values() if note.title == title and note.text]
    free = [note.slot for note in slots.values() if not note.text][[*earlier, title].index(title) :]
    note = _Note([*own, *free, f"note {len(log.entries)} {title}"][0], title, text)
    result = ToolMessage(
        f"Note {title!r}: {text}" if text else f"Note {title!r} is deleted.",
        tool_call_id=runtime.tool_call_id,
        name=NOTE_TOOL,
        artifact={KEY: {"note": note._asdict()}},
    )
    return pin(result, slot=note.slot)


def _earlier_calls(log: Log, call_id: str | None) -> dict[str, str]:
    written = {}
    for call in log.rounds[-1].reply.calls if log.rounds else ():
        if call.id == call_id:
            break
        if call.name == NOTE_TOOL and isinstance(call.args, dict):
            written[brief(str(call.args.get("title")), _TITLE)] = str(call.args.get("text")).strip()
    return written


def _tokens(notes: dict[str, str], log: Log) -> int:
    return sum(_STEP_TOKENS + log.counter.text(f"{title} {text}") for title, text in notes.items() if text)


write_note = Tool.from_function(
    _write_note,
    name=NOTE_TOOL,
    description="Saves a short note that stays in your context. Use it for plans and findings. "
    "Returns the note.",
    handle_tool_error=True,
)
