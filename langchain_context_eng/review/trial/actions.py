"""What a model does next, and when two models' doings count as the same."""

from __future__ import annotations

import json
from dataclasses import dataclass

from langchain_core.messages import BaseMessage

from ...messages.calls import calls_of
from ...messages.content import text_of
from ...messages.replies import visible_text
from ...search.terms import without_filler, words_of

_SHARED_WORDS = 0.5  # of the words in either reply; no two samples of prose are the same letter for letter


@dataclass(frozen=True, order=True)
class Use:
    tool: str
    arguments: str
    """As JSON with sorted keys."""


@dataclass(frozen=True)
class Action:
    """Calls, or else a reply, or else the reason why there was neither."""

    calls: tuple[Use, ...] = ()
    text: str = ""
    failure: str = ""

    def __str__(self) -> str:
        if self.failure:
            return f"no action: {self.failure}"
        return ", ".join(f"{use.tool}({use.arguments})" for use in self.calls) or f'says "{self.text}"'

    def is_same_kind(self, other: Action) -> bool:
        """Both reply, or both call the same tools."""
        tools, others = ({use.tool for use in each.calls} for each in (self, other))
        return not self.failure and not other.failure and tools == others

    def is_same(self, other: Action) -> bool:
        """With equal arguments, or in much the same words and with the same figures."""
        if not self.is_same_kind(other):
            return False
        if self.calls:
            return self.calls == other.calls
        words, others = _words(self.text), _words(other.text)
        figures_differ = any(character.isdigit() for word in words ^ others for character in word)
        return not figures_differ and len(words & others) >= _SHARED_WORDS * len(words | others)


def action_in(reply: BaseMessage, ignoring: str) -> Action:
    """Words that go with calls are commentary, and calls of the tool `ignoring` are only reading."""
    uses = [
        Use(call.name, json.dumps(call.args, sort_keys=True, ensure_ascii=False))
        for call in calls_of(reply)
        if call.name != ignoring
    ]
    if uses:
        return Action(tuple(sorted(uses)))
    text = visible_text(text_of(reply))
    return Action(text=text) if text else Action(failure="the reply was empty")


def _words(text: str) -> set[str]:
    words = words_of(text.casefold())
    return set(without_filler(words) or words or [text])  # "yes" and "no" are filler, unless they are all
