"""Reading a thread's record from a graph's state, in any format that has been released."""

from __future__ import annotations

from ..history.decisions import FORMAT, check_version
from ..history.migration import Data
from .record import ThreadRecord

_LAST_REQUEST_IN_FORMAT_1 = (
    *("chain", "history_tokens", "entries", "tokens", "fingerprint"),
    *("window", "fixed", "recall", "usage_counted"),
)


def stored_record(figures: Data) -> ThreadRecord:
    """Without its decisions."""
    check_version(figures)
    return ThreadRecord.from_data(figures if figures["version"] == FORMAT else _figures_from_1(figures))


def _figures_from_1(data: Data) -> Data:
    last = {name: data[name] for name in _LAST_REQUEST_IN_FORMAT_1}
    return {**data, "last": {**last, "history_messages": data["history_entries"]}}
