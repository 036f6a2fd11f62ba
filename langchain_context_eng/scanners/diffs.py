"""Shrinking the older diffs in a running log of iterations."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .. import options
from ..history.quoting import brief

_FENCE = re.compile(r"( {0,3})(`{3,}+|~{3,}+)[ \t]*+([^\s`]*+)[^`]*+")
_ITERATION = re.compile(r"[\W_]{0,8}iter(?:ation)?[ #:_-]{0,3}(\d{1,9})", re.I)
_HUNK = re.compile(r"@@ -\d{1,9}(?:,(\d{1,9}))? \+\d{1,9}(?:,(\d{1,9}))? @@")
_MOST_FILES, _LONGEST_PATH = 8, 120


class _Diff(NamedTuple):
    start: int
    end: int
    """The lines of the block, with its fences."""
    indent: int
    iteration: int


def compact_diffs(context_markdown: str, max_recent_full: int = 3) -> str:
    """Replaces each fenced diff but the last `max_recent_full` with a line that counts its changes."""
    if not isinstance(context_markdown, str):
        raise TypeError(f"context_markdown must be a string, not {type(context_markdown).__name__}")
    options.whole_number("max_recent_full", max_recent_full, least=0)
    lines = context_markdown.split("\n")
    diffs = list(_diffs(lines))
    kept: list[str] = []
    done = 0
    for start, end, indent, iteration in diffs[: max(0, len(diffs) - max_recent_full)]:
        body = [line.removeprefix(" " * indent).rstrip("\r") for line in lines[start + 1 : end - 1]]
        ending = "\r" * lines[end - 1].endswith("\r")
        kept += [*lines[done:start], f"{' ' * indent}iter {iteration}: {_changes(body)}{ending}"]
        done = end
    return "\n".join([*kept, *lines[done:]])


def _diffs(lines: Sequence[str]) -> Iterator[_Diff]:
    """Closed blocks only. Each is numbered by the heading above it, or else after the diff before it."""
    opening, start = None, 0
    heading, latest = None, 0
    for number, line in enumerate(lines):
        fence = _FENCE.fullmatch(line)
        if opening is None:
            if fence:
                opening, start = fence, number
            elif named := _ITERATION.match(line):
                latest = int(named[1])
                # A line of ours numbers the diff that it replaced, and not the next.
                heading = None if line.startswith(": +", named.end()) else latest
        # A fence among a diff's own context lines is indented by one more.
        elif fence and not fence[3] and fence[2].startswith(opening[2]) and len(fence[1]) <= len(opening[1]):
            if _is_diff(opening[3], lines[start + 1].lstrip()):
                latest = latest + 1 if heading is None else heading
                yield _Diff(start, number + 1, len(opening[1]), latest)
            opening = None


def _is_diff(language: str, first_line: str) -> bool:
    if language:
        return language.lower() in ("diff", "patch", "udiff")
    return first_line.startswith(("diff --git ", "--- a/", "--- /dev/null", "@@ -"))


def _changes(body: Sequence[str]) -> str:
    """Models write hunks with wrong counts or none, which a strict patch parser would refuse."""
    added = removed = old_left = new_left = 0
    files: dict[str, None] = {}
    header = -1
    for number, line in enumerate(body):
        following = body[number + 1] if number + 1 < len(body) else ""
        if number == header:
            continue
        if hunk := _HUNK.match(line):
            old_left, new_left = int(hunk[1] or 1), int(hunk[2] or 1)
        elif line.startswith("diff --git "):
            files[line.rpartition(" b/")[2]] = None
            old_left = new_left = 0
        elif _is_header(line, following, in_hunk=old_left > 0 or new_left > 0):
            files[_path(following) or _path(line)] = None
            header = number + 1
        elif line.startswith("+++ b/") and new_left <= 0:
            files[_path(line)] = None
        elif line.startswith("+"):
            added, new_left = added + 1, new_left - 1
        elif line.startswith("-"):
            removed, old_left = removed + 1, old_left - 1
        elif not line.startswith("\\"):
            old_left, new_left = old_left - 1, new_left - 1
    names = [brief(name, _LONGEST_PATH) for name in files if name]
    more = f" and {len(names) - _MOST_FILES} more" if len(names) > _MOST_FILES else ""
    return f"+{added}/-{removed} lines" + (f" in {', '.join(names[:_MOST_FILES])}{more}" if names else "")


def _is_header(line: str, following: str, *, in_hunk: bool) -> bool:
    """Inside a hunk, such lines may be the removal of "-- a" and the addition of "++ b"."""
    pair = line.startswith("--- ") and following.startswith("+++ ")
    return pair and (not in_hunk or line.startswith(("--- a/", "--- /dev/null")))


def _path(header: str) -> str:
    path = header[4:].partition("\t")[0].strip()
    return "" if path == "/dev/null" else path[2:] if path.startswith(("a/", "b/")) else path
