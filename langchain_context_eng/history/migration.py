"""Reading a thread's decisions from a graph's state, in any format that has been released."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .decisions import FORMAT, NO_DECISIONS, Decisions, check_version
from .folded import closing_reply
from .log import Log
from .pages import RECALL_TOOL

Data = Mapping[str, Any]

_TURN_BREAK_IN_FORMAT_1 = "[Earlier context was compacted."
_PASSAGES_IN_FORMAT_1 = "[Earlier material that may bear on the last message."


def stored_decisions(data: Data | None, log: Log) -> Decisions:
    if not data:
        return NO_DECISIONS
    check_version(data)
    return Decisions.from_data(data if data["version"] == FORMAT else _decisions_from_1(data, log))


def _decisions_from_1(data: Data, log: Log) -> Data:
    """Its handles were shorter. Those in the text of a record stay, since they still read back."""

    def renamed(handle: str) -> str:
        entry = log.find(handle.replace(".", "x"))
        return entry.handle if entry else handle

    cuts = {
        renamed(handle): [kind, keep, renamed(detail) if kind == "repeat" else detail]
        for handle, (kind, keep, detail) in data["cuts"].items()
    }
    fold = data["fold"] and {**data["fold"], "kept": list(map(renamed, data["fold"]["kept"]))}
    if fold:  # the record was a user turn of its own
        fold["place"], fold["host"] = "call" if RECALL_TOOL in fold["ledger"] else "start", fold["steps"]
        # It showed no closing replies, so there is no room for whole ones.
        closings = filter(None, (closing_reply(log, turn) for turn in log.spoken if turn < fold["steps"]))
        replies = (log.steps[number].head.handle for number in closings if number < fold["steps"])
        cuts.update({handle: ["excerpt", 0, ""] for handle in replies if handle not in fold["kept"]})
    notes = {renamed(handle): note for handle, note in data["notes"].items()}
    breaks = [handle for handle, note in notes.items() if _TURN_BREAK_IN_FORMAT_1 in note]
    # Passages were stored, where no later redaction could reach them. Labels that go with them are made anew.
    labels = {handle: note for handle, note in notes.items() if _PASSAGES_IN_FORMAT_1 not in note}
    return {
        **data,
        "cuts": cuts,
        "fold": fold,
        "notes": {handle: note for handle, note in labels.items() if handle not in breaks},
        "turn_breaks": breaks,
        "unsigned": list(map(renamed, data["unsigned"])),
        "round": data["turn"],
        "lasting": [],
        "regrets": [],
        "truce": 0,
    }
