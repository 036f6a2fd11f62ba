"""How long to wait for the summariser, and when to leave it alone."""

from __future__ import annotations

import random
import re
from time import monotonic

_RATE_LIMITED = re.compile(r"\b[45]29\b|rate.?limit|too many requests|throttl|overloaded|exhausted", re.I)
_STATED_WAIT = re.compile(r"(?:retry|try again)[ -](?:after|in):? ?(\d{1,6}(?:\.\d+)?) ?(ms|m)?", re.I)
_SECONDS_IN = {"ms": 0.001, "m": 60, "": 1}
_UNSTATED_WAIT = (0.5, 1.5)  # seconds, at random so that workers do not come back together
_LONGEST_REST = 600
_TIME_OUTS_BEFORE_A_REST = 3


class Resting(Exception):
    """The summariser was not asked."""


class Patience:
    """Shared by every thread that uses one summariser, since they share its quota and its outages."""

    def __init__(self) -> None:
        self._resting_until = 0.0
        self._time_outs = 0

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A copy starts afresh: another process has another clock."""
        return Patience, ()

    def check(self) -> None:
        if (left := self._resting_until - monotonic()) > 0:
            raise Resting(f"it is left alone for another {left:.0f} s, after a rate limit or time-outs")

    def answered(self) -> None:
        self._time_outs = 0

    def timed_out(self, timeout: float) -> None:
        """Each call that hangs keeps a thread and delays a user, so they are tried ever more rarely."""
        self._time_outs += 1
        if self._time_outs >= _TIME_OUTS_BEFORE_A_REST:
            self._rest(timeout * self._time_outs)

    def wait_after(self, error: Exception) -> float:
        """The seconds before a second try. Where the provider names them, every thread keeps to that."""
        response = getattr(error, "response", None)
        status = getattr(error, "status_code", None) or getattr(response, "status_code", "")
        if not _RATE_LIMITED.search(f"{status} {type(error).__name__} {error}"):
            return 0
        header = getattr(response, "headers", {}).get("retry-after")
        if stated := _STATED_WAIT.search(f"retry after {header}, {error}"):
            seconds = float(stated[1]) * _SECONDS_IN[(stated[2] or "").lower()]
            self._rest(seconds)
            return seconds
        return random.uniform(*_UNSTATED_WAIT)

    def _rest(self, seconds: float) -> None:
        self._resting_until = monotonic() + min(seconds, _LONGEST_REST)
