"""Accepting whatever can act as a scanner."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .result import ScanResult
from .scanner import Scanner

_SETTINGS = ("outcome", "message", "timing", "tier", "every")


class Blueprint(Scanner):
    """A scanner that may stand for another, which is made when an entry point takes it in."""

    def as_scanner(self) -> Scanner:
        raise NotImplementedError


class _DuckTyped(Scanner):
    def __init__(self, other: Any) -> None:
        super().__init__(getattr(other, "on_error", None), name=getattr(other, "name", type(other).__name__))
        self._other = other
        vars(self).update((name, getattr(other, name)) for name in _SETTINGS if hasattr(other, name))

    def scan_messages(self, messages: Any, tools: Iterable[Any] | None = None) -> ScanResult:
        result: ScanResult = self._other.scan_messages(messages, tools)
        return result


def as_scanners(argument: str, scanners: Iterable[Any]) -> list[Scanner]:
    if not isinstance(scanners, Iterable) or isinstance(scanners, str):
        raise TypeError(f"{argument} must be a list of scanners, not {scanners!r:.80}")
    return [as_scanner(f"{argument}[{index}]", scanner) for index, scanner in enumerate(scanners)]


def as_scanner(argument: str, scanner: Any) -> Scanner:
    if isinstance(scanner, Blueprint):
        return scanner.as_scanner()
    if isinstance(scanner, Scanner):
        return scanner
    if hasattr(scanner, "scan_messages") and not isinstance(scanner, type):
        return _DuckTyped(scanner)
    raise TypeError(
        f"{argument} must be a scanner instance or a @context_check function, not {scanner!r:.80}"
    )
