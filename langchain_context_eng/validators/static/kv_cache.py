"""Values in the system prompt that look as if they change from one request to the next."""

from __future__ import annotations

from functools import partial

from ...history.entry import Entry
from ...scanning.request import Request
from ...scanning.result import Finding, ScanResult, Severity
from ..catalogue import bounded, found
from ..validator import RuleOfThumb, once_in_place, own_copy
from .changing_values import Value, changing_values

_MOST_OF_A_KIND = 5
_WORDS = {
    "iso_timestamp": "a timestamp",
    "time": "the time",
    "date": "the date",
    "uuid": "a UUID",
    "session_id": "a session id",
    "request_counter": "a request counter",
    "version_string": "a patch version",
}


class KVCacheStabilityAuditor(RuleOfThumb):
    """Fails if the system prompt holds the time or date, a UUID, a session id, a counter or a patch version.

    `selective` leaves out what changes only with a release: versions, and ids of lasting things.
    """

    def scan(self, request: Request) -> ScanResult:
        audit = _AUDITS[self.selective]
        results = [audit(entry) for entry in request.view.log.system if entry.kind == "system"]
        if len(results) == 1:
            return own_copy(results[0], "cache_breakers")
        breakers = [breaker for result in results for breaker in result["metadata"]["cache_breakers"]]
        return _result(breakers, bounded(f for each in results for f in each["findings"]) if breakers else [])


def _audit(entry: Entry, selective: bool) -> ScanResult:
    by_kind: dict[str, list[Value]] = {}
    for value in changing_values(entry.text):
        if not selective or value.pace != "release":
            by_kind.setdefault(value.kind, []).append(value)
    breakers = [_listed(value) for values in by_kind.values() for value in values[:_MOST_OF_A_KIND]]
    gravest = [max(values, key=lambda value: value.pace == "request") for values in by_kind.values()]
    return _result(breakers, [_finding(value, entry) for value in gravest])


_AUDITS = {selective: once_in_place(partial(_audit, selective=selective)) for selective in (False, True)}


def _finding(value: Value, entry: Entry) -> Finding:
    severity: Severity = "warning" if value.pace == "request" else "info"
    holds, cost = f"the system prompt holds {_WORDS[value.kind]}", "each change forfeits the cache"
    message = f"{holds}, {value.text!r}; {cost}"
    finding = found("CE201", severity, message, value.kind, entry, **_listed(value))
    finding.unquoted = f"{holds}; {cost}"
    return finding


def _listed(value: Value) -> dict[str, str]:
    return {"pattern": value.kind, "matched_text": value.text}


def _result(breakers: list[dict[str, str]], findings: list[Finding]) -> ScanResult:
    metadata = {"cache_breakers": breakers}
    return {
        "passed": not breakers,
        "score": float(bool(breakers)),
        "metadata": metadata,
        "findings": findings,
    }
