"""Finding clocks, dates, ids and counters in a prompt."""

from __future__ import annotations

import re
import string
from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

Pace = Literal["request", "day", "release"]

_MOST_TRIED = 200  # matches of a kind, which bounds the time on a prompt that is a table of them
_LOOK_BACK, _LOOK_AHEAD = 48, 32
# Patterns run on the text's shape: lower case, with every digit a zero. So each can open with a
# literal, which the regex engine finds many times faster than a character class.
_SHAPE = bytes.maketrans(
    (string.ascii_uppercase + string.digits).encode(), (string.ascii_lowercase + "0" * 10).encode()
)
_EXAMPLE = re.compile(rb"\b(?:e\.g\.|example|such as|like|format|section|rule|step)[^\n.]{0,24}\Z")

_LABELS = rb"(?:id|key|token|count|counter|number|num|no)"
_IS = rb"[\"'*]{0,2} ?[:=#][ \"'*#]{0,4}"
_TIMESTAMP = re.compile(rb"0000-00-00[t ]00:00(?::00(?:\.0{1,9})?)?(?:z\b|[+-]00:?00)?")
_SESSION = re.compile(
    rb"session(?:[ _-]?id%b[\w-]{4,80}\b(?<!string)|(?:(?:[ _-]?%b)?%b|[ _-]?id (?:is )?|[_-])"
    rb"(?=[a-z_-]{0,40}0)[\w-]{4,80})" % (_IS, _LABELS, _IS)
)
_COUNTER = re.compile(
    rb"request(?:(?:[ _-]?%b)?%b|[ _-]?%b | (?=0{1,9} of 0))0[\w-]{0,80}" % (_LABELS, _IS, _LABELS)
)
# The groups of these two look behind for the start of the value.
_UUID = re.compile(rb"-(?<=\b([0a-f]{8})-)(?:[0a-f]{4}-){3}[0a-f]{12}\b")
_VERSION = re.compile(
    rb"\.0(?:(?<=\b(v0)\.0)|(?<=\b(v00)\.0)|(?<=[ =@(](0)\.0)|(?<=[ =@(](00)\.0))0{0,2}\.0{1,3}(?!\.?0)"
)

# An id varies if it is named for something short-lived, or is not named at all.
_SHORT_LIVED = re.compile(
    rb"(?<![a-z])(?:request|req|session|trace|span|run|thread|conversation|chat|message|turn|call|job|task"
    rb"|correlation|transaction|ticket|nonce|user|customer|visitor|current|now)(?:(?![a-z])|id)"
)
_UNNAMED = re.compile(rb"\W*(?:(?:the|your|id|uuid|guid|ref|reference|is)\W+)*")
_SENTENCE_END = re.compile(rb"\n|[.!?] ")

_MONTH = rb"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = rb"00?(?:st|nd|rd|th)?"
_WEEKDAY = rb"(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?,? (?:the )?"
_CLOCK = rb"00?:00(?::00)?(?: ?[ap]m\b)?"
_DATE = rb"%b %b(?: %b)?,? 0000|%b (?:of )?%b,? 0000|0000[-/.]00?[-/.]00?|00?[-/.]00?[-/.]0000" % (
    (_MONTH, _DAY, _CLOCK, _DAY, _MONTH)
)
_MOMENT = re.compile(
    rb"\b(?:(?P<weekday>%b)?(?P<date>%b)(?:,? (?:at )?%b)?|%b)(?![0:])" % (_WEEKDAY, _DATE, _CLOCK, _CLOCK)
)
_YEAR_OR_CLOCK = re.compile(rb"0(?:000|:00)")
# A date or a time varies if it is given as the present one: "today is", but not "in force from".
_PRESENT = re.compile(
    rb"(?:today|current[ _a-z]{0,16}|\bnow|\bit is|\bit's|(?:\A|[\n.<\"*-] ?|the )(?:local )?(?:date|time)"
    rb"(?:[ _/]|and|time|stamp)*)(?:'s|\?s|date|time|is|now|utc|[\W_])*\Z"
)


class Value(NamedTuple):
    kind: str
    text: str
    pace: Pace
    """With what it seems to change."""


def changing_values(text: str) -> Iterator[Value]:
    """Kind by kind. Values that are given as examples are left out."""
    shape = text.encode("ascii", "replace").translate(_SHAPE)
    for span in _spans(_TIMESTAMP, shape):
        yield Value("iso_timestamp", text[span], "request")
    for span in _moments(shape):
        if b":" in shape[span]:
            yield Value("time", text[span], "request")
        else:
            yield Value("date", text[span], "day")
    for span in _spans(_UUID, shape):
        name = _SENTENCE_END.split(_before(shape, span.start))[-1]
        varies = _SHORT_LIVED.search(name) or _UNNAMED.fullmatch(name)
        yield Value("uuid", text[span], "request" if varies else "release")
    for span in _spans(_SESSION, shape):
        yield Value("session_id", text[span], "request")
    for span in _spans(_COUNTER, shape):
        yield Value("request_counter", text[span], "request")
    for span in _spans(_VERSION, shape):
        yield Value("version_string", text[span], "release")


def _spans(pattern: re.Pattern[bytes], shape: bytes) -> Iterator[slice]:
    for match in islice(pattern.finditer(shape), _MOST_TRIED):
        start = match.start(match.lastindex or 0)
        if not _EXAMPLE.search(_before(shape, start)):
            yield slice(start, match.end())


def _moments(shape: bytes) -> Iterator[slice]:
    """The full pattern is slow, so it is tried only around a year or a clock."""
    read = 0
    for sign in islice(_YEAR_OR_CLOCK.finditer(shape), _MOST_TRIED):
        start = max(read, sign.start() - _LOOK_BACK)
        match = _MOMENT.search(shape, start, sign.end() + _LOOK_AHEAD)
        if not match or match.start() > sign.start():
            continue
        if stamp := _TIMESTAMP.match(shape, match.start("date")) if match["date"] else None:
            read = stamp.end()
            continue
        read, before = match.end(), _before(shape, match.start())
        printed_by_a_clock = match["weekday"] and b":" in match[0]
        if (printed_by_a_clock or _PRESENT.search(before)) and not _EXAMPLE.search(before):
            yield slice(*match.span())


def _before(shape: bytes, offset: int) -> bytes:
    return shape[max(0, offset - _LOOK_BACK) : offset]
