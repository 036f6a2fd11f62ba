"""Values in the system prompt that look as if they change from one request to the next."""

from __future__ import annotations

import re
import string
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ...history.entry import Entry
from ...scanning.request import Request
from ...scanning.result import ScanResult, Severity
from ..catalogue import bounded, found
from ..validator import Validator, once_in_place, own_copy

_MOST_OF_A_KIND, _MOST_TRIED = 5, 200
# Patterns run on the text's shape: lower case, with every digit a zero. So each can open with a
# literal, which the regex engine finds many times faster than a character class.
_SHAPE = bytes.maketrans(
    (string.ascii_uppercase + string.digits).encode(), (string.ascii_lowercase + "0" * 10).encode()
)
_LABELS = rb"(?:id|key|token|count|counter|number|num|no)"
_IS = rb"[\"'*]{0,2} ?[:=#][ \"'*#]{0,4}"
_EXAMPLE = re.compile(rb"\b(?:e\.g\.|example|such as|like|format|section|rule|step)[^\n.]{0,24}\Z")


class _Kind(NamedTuple):
    name: str
    words: str
    severity: Severity
    pattern: re.Pattern[bytes]
    """Its group, if it has one, looks behind for the start of the value."""


_KINDS = (
    _Kind(
        "iso_timestamp",
        "a timestamp",
        "warning",
        re.compile(rb"0000-00-00[t ]00:00(?::00(?:\.0{1,9})?)?(?:z\b|[+-]00:?00)?"),
    ),
    _Kind(
        "uuid",
        "a UUID",
        "warning",
        re.compile(rb"-(?<=\b([0a-f]{8})-)(?:[0a-f]{4}-){3}[0a-f]{12}\b"),
    ),
    _Kind(
        "session_id",
        "a session id",
        "warning",
        re.compile(
            rb"session(?:[ _-]?id%b[\w-]{4,80}\b(?<!string)|(?:(?:[ _-]?%b)?%b|[ _-]?id (?:is )?|[_-])"
            rb"(?=[a-z_-]{0,40}0)[\w-]{4,80})" % (_IS, _LABELS, _IS)
        ),
    ),
    _Kind(
        "request_counter",
        "a request counter",
        "warning",
        re.compile(
            rb"request(?:(?:[ _-]?%b)?%b|[ _-]?%b | (?=0{1,9} of 0))0[\w-]{0,80}" % (_LABELS, _IS, _LABELS)
        ),
    ),
    # It changes with a release, not with a request.
    _Kind(
        "version_string",
        "a patch version",
        "info",
        re.compile(
            rb"\.0(?:(?<=\b(v0)\.0)|(?<=\b(v00)\.0)|(?<=[ =@(](0)\.0)|(?<=[ =@(](00)\.0))"
            rb"0{0,2}\.0{1,3}(?!\.?0)"
        ),
    ),
)


class KVCacheStabilityAuditor(Validator):
    """Fails if the system prompt holds a timestamp, a UUID, a session id, a counter or a patch version."""

    def scan(self, request: Request) -> ScanResult:
        system = request.view.log.system
        results = [_audit(entry) for entry in system if entry.kind == "system"]
        if len(results) == 1:
            return own_copy(results[0], "cache_breakers")
        breakers = [breaker for result in results for breaker in result["metadata"]["cache_breakers"]]
        return {
            "passed": not breakers,
            "score": float(bool(breakers)),
            "metadata": {"cache_breakers": breakers},
            "findings": bounded(f for result in results for f in result["findings"]) if breakers else (),
        }


@once_in_place
def _audit(entry: Entry) -> ScanResult:
    shape = entry.text.encode("ascii", "replace").translate(_SHAPE)
    breakers, findings = [], []
    for kind in _KINDS:
        values = list(islice(_values(kind, entry.text, shape), _MOST_OF_A_KIND))
        listed = [{"pattern": kind.name, "matched_text": value} for value in values]
        breakers += listed
        if values:
            message = f"the system prompt holds {kind.words}, {values[0]!r}; each change forfeits the cache"
            findings.append(found("CE201", kind.severity, message, kind.name, entry, **listed[0]))
    metadata = {"cache_breakers": breakers}
    return {
        "passed": not breakers,
        "score": float(bool(breakers)),
        "metadata": metadata,
        "findings": findings,
    }


def _values(kind: _Kind, text: str, shape: bytes) -> Iterator[str]:
    for match in islice(kind.pattern.finditer(shape), _MOST_TRIED):
        start = match.start(match.lastindex or 0)
        if not _EXAMPLE.search(shape, max(0, start - 32), start):
            yield text[start : match.end()]
