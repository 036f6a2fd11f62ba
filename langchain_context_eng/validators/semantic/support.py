"""Which statements a history bears out, however many parts it takes to read it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from langchain_core.runnables import RunnableConfig
from pydantic import BaseModel

from ...effects import Routine
from ...history.entry import Entry
from ...history.quoting import brief, fenced
from ...tokens.counter import DEFAULT_COUNTER
from .judge import Judge, Question, at_most
from .passages import entries_in, in_parts, plain, quoted_from, transcript

_AT_ONCE, _LONGEST_STATEMENT = 8, 240
_WORD = re.compile(r"[a-z_]{3,}|\d+|[^\W\da-z_]")
_INSTRUCTIONS = (
    "The summary lists numbered statements. List those that the transcript bears out, each with its number "
    "and the transcript's exact words that do so. Leave out the rest. Use no knowledge of your own."
)


class Confirmation(BaseModel):
    statement: int
    quote: str = at_most("The transcript's exact words.", maxLength=200)


class Confirmations(BaseModel):
    """The statements that the transcript bears out."""

    confirmed: list[Confirmation] = at_most("Empty if there are none.", maxItems=_AT_ONCE)


def supported(
    judge: Judge, statements: Sequence[str], entries: Sequence[Entry], config: RunnableConfig
) -> Routine[set[str]]:
    """A statement counts only on a quote that is in the entries and shares a word with it."""
    asked, questions, room = [], [], judge.room
    at_once = max(1, min(_AT_ONCE, room // _LONGEST_STATEMENT))
    for start in range(0, len(statements), at_once):
        batch = dict(enumerate(statements[start : start + at_once], 1))
        listed = fenced(
            "summary", "\n".join(f"{n}. {brief(s, _LONGEST_STATEMENT)}" for n, s in batch.items())
        )
        for part in in_parts(entries, max(room // 2, room - DEFAULT_COUNTER.text(listed))):
            asked.append((batch, entries_in(part)))
            questions.append(Question(Confirmations, _INSTRUCTIONS, f"{transcript(part)}\n{listed}"))
    answers = yield from judge.ask(questions, config)
    return {
        statement
        for (batch, sources), answer in zip(asked, answers, strict=True)
        for each in answer.confirmed
        if (statement := batch.get(each.statement))
        and quoted_from(each.quote, sources)
        and _words(statement) & _words(each.quote)
    }


def _words(text: str) -> set[str]:
    return set(_WORD.findall(plain(text))) - {"the", "and"}
