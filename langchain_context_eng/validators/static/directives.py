"""Telling an instruction from other uses of words such as "must" and "never". Texts are in lower case."""

from __future__ import annotations

import re

from .wording import sentence_span

# "I never got it" and "it must have failed" tell what happened. They ask for nothing.
_TOLD_BEFORE = re.compile(r"(?:\bi|\bthey|['’]ve|\bha[sd]|\bhave|\bwas|\bwere|\bit|\bnot|n['’]t) \Z")
_TOLD_AFTER = re.compile(
    r"must(?:['’]ve| have (?:been|\w+ed)\b)|(?:never|always) (?:mind|\w+(?:[^e]ed|[^su]s))\b|\w+-\w"
)
# Line numbers, comments and diffs: a file or a log that was pasted into a user turn.
_PASTED_LINE = re.compile(r"\n(?:[ \t]{0,12}(?:\d+[:→\t|]|//|/\*|[>|])|[+-]\t|\+ {2})[^\n]*\Z")
_NEAR, _LONGEST_LINE = 40, 200

# What may stand between the start of a clause and an order.
_LEAD_IN = re.compile(
    r"(?:\A|[,:;])\W*(?:(?:please|remember|to|and|but|also|so|from now on|you|we|should|must|will|very"
    r"|it is|it['’]s)\W+)*\Z"
)
# An order about "these messages", or one that holds "for now", ends with its turn.
_PASSING = re.compile(
    r"\A\W*(?:this|that|there|it(?! is|['’]s))\b|\b(?:these|those|yet|for now|this time|above|below)\b"
)
# Small talk: "you never know", "it is important to rest".
_REMARK = re.compile(
    r"(?:never|always) (?:\w{2,}ing|know|heard|thought|seen|been|had|a|an|so|too|here|fun)\b(?<!bring)"
    r"|important(?![*_]* ?[:!—-]|, | that you| rule| note)"
)
# "The view must be lovely" guesses. "It must be under 5 MB" and "each must have a title" demand.
_GUESS = re.compile(
    r"must (?:have|still|feel|love|miss|be(?! (?:\w+(?:ed|en)|in|at|under|over|within|less|more|no)\b))\b"
)
_OF_ALL = re.compile(r"\b(?:all|every|each|any|only)\b")
_TYPED_BY_HAND = 300  # characters; in a longer turn, "x must be y" is mostly a pasted error or review


def asks(text: str, offset: int) -> bool:
    """Whether the word at the offset of a user's turn asks for something."""
    near = max(0, offset - _NEAR)
    return not (
        _TOLD_AFTER.match(text, offset, offset + _NEAR)
        or (not text.startswith("must", offset) and _TOLD_BEFORE.search(text, near, offset))
        or _PASTED_LINE.search(text, max(0, offset - _LONGEST_LINE), offset)
    )


def sets_a_rule(text: str, offset: int) -> bool:
    """Whether what it asks for reads as meant for the rest of the conversation."""
    start, end = sentence_span(text, offset)
    if _PASSING.search(text[start:end]) or _REMARK.match(text, offset):
        return False
    if _GUESS.match(text, offset) and not _OF_ALL.search(text, start, offset):
        return False
    stated = len(text) <= _TYPED_BY_HAND and text.startswith("must", offset)
    return stated or bool(_LEAD_IN.search(text[start:offset]))
