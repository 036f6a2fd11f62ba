"""Editing a long text by word id, so that a model need not write it out again."""

from __future__ import annotations

import json
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import regex

# Scripts written without spaces go character by character: a whole clause would be too coarse to edit.
_LETTER = r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\u30fc]]"
_FLAG = r"\p{Regional_Indicator}{2}"  # spares \X from counting back through a row of flags
_TOKEN = regex.compile(rf"\s+|{_LETTER}+(?:['’]{_LETTER}+)*|{_FLAG}|\X", regex.VERSION1)
_EDGE = ""  # stands before the first token and after the last


class TokenEditor:
    """A text as words, spaces and marks, each with an id that lasts as long as the token does.

    Ids are short numbers, handed out in sequence and never reused. So the same text and the same edits
    always give the same ids, and an id that has gone stale is an error, never another word.
    """

    def __init__(self, text: str = "") -> None:
        # A linked ring, so that an edit costs what it touches, whatever the length of the text.
        self._values: dict[str, str] = {}
        self._next = {_EDGE: _EDGE}
        self._previous = {_EDGE: _EDGE}
        self._next_id = 1
        self.insert(text, None)

    def __str__(self) -> str:
        return "".join(map(self._values.__getitem__, self.ids))

    def __repr__(self) -> str:
        return f"<TokenEditor of {len(self)} tokens>"

    def __len__(self) -> int:
        return len(self._values)

    @property
    def ids(self) -> list[str]:
        """Every id, in reading order."""
        return list(self._walk(self._next[_EDGE]))

    def span(self, start_id: str, end_id: str | None = None) -> str:
        """The text of one token, or from one token to another, both included."""
        return "".join(self._values[token] for token in self._span(start_id, end_id))

    def insert(self, text: str, after_id: str | None) -> list[str]:
        """Inserts text after a token, or at the start if `after_id` is None. Returns the new ids."""
        before = _EDGE if after_id is None else self._known(after_id)
        return self._splice(before, [], text)

    def replace(self, text: str, start_id: str, end_id: str | None = None) -> list[str]:
        """Puts text in the place of a token or a span. Returns the new ids."""
        span = self._span(start_id, end_id)
        return self._splice(self._previous[span[0]], span, text)

    def delete(self, start_id: str, end_id: str | None = None) -> None:
        """Removes a token or a span."""
        self.replace("", start_id, end_id)

    def show(self, phrase: str, *, around: int = 5, limit: int = 5) -> str:
        """Where a phrase occurs, for a model to read: a line per match, as in `my[13] trip[15].[16]`.

        Case and the kind of white space are ignored. Spaces are shown without their ids.

        Args:
            phrase: The words to look for.
            around: How many words and marks to show on each side.
            limit: How many matches to show. A last line counts the others.
        """
        if not isinstance(phrase, str) or not phrase.split():
            raise ValueError(f"phrase must be a string with at least one word, not {phrase!r}")
        if around < 0 or limit < 1:
            raise ValueError(f"around must be 0 or more and limit 1 or more, not {around} and {limit}")
        ids, values, ends, text = self._layout
        pattern = r"\s+".join(map(regex.escape, phrase.split()))
        matches = list(regex.finditer(pattern, text, regex.IGNORECASE))
        lines = []
        for match in matches[:limit]:
            first = _widen(values, bisect_right(ends, match.start()), -1, around)
            last = _widen(values, bisect_right(ends, match.end() - 1), +1, around)
            lines.append("".join(_labelled(values[i], ids[i]) for i in range(first, last + 1)))
        if len(matches) > limit:
            lines.append(f"({len(matches) - limit} more; give a longer phrase)")
        return "\n".join(lines) or f"No match for {phrase!r}."

    def to_dict(self) -> dict[str, Any]:
        """`{"tokens": {id: {"value": text}}, "order": [id, ...]}`."""
        order = self.ids
        saved: dict[str, Any] = {"tokens": {i: {"value": self._values[i]} for i in order}, "order": order}
        if self._next_id != _first_free(order):  # the newest tokens were deleted; their ids stay spent
            saved["next_id"] = self._next_id
        return saved

    def to_json(self) -> str:
        return json.dumps(self.to_dict())

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> TokenEditor:
        """The reverse of `to_dict`. Ids may be any non-empty strings."""
        editor = cls()
        editor._values = _read_tokens(saved)
        editor._link([_EDGE, *editor._values, _EDGE])
        next_id = saved.get("next_id", 1)
        if not isinstance(next_id, int):
            raise ValueError(f"'next_id' must be a whole number, not {next_id!r}")
        editor._next_id = max(next_id, _first_free(list(editor._values)))
        return editor

    @classmethod
    def from_json(cls, text: str | bytes) -> TokenEditor:
        return cls.from_dict(json.loads(text))

    @cached_property
    def _layout(self) -> tuple[list[str], list[str], list[int], str]:
        """The ids, their values, where each ends, and the text. It lasts until the next edit."""
        ids = self.ids
        values = [self._values[token] for token in ids]
        return ids, values, list(accumulate(map(len, values))), "".join(values)

    def _known(self, token: str) -> str:
        token = str(token)  # models often send a numeric id as a number
        if token not in self._values:
            raise ValueError(f"unknown token id {token!r}: it was replaced or deleted, or never existed")
        return token

    def _walk(self, token: str) -> Iterator[str]:
        while token != _EDGE:
            yield token
            token = self._next[token]

    def _span(self, start_id: str, end_id: str | None) -> list[str]:
        start = self._known(start_id)
        end = start if end_id is None else self._known(end_id)
        span = []
        for token in self._walk(start):
            span.append(token)
            if token == end:
                return span
        raise ValueError(f"the span is reversed: token {end!r} comes before token {start!r}")

    def _splice(self, before: str, removed: Sequence[str], text: str) -> list[str]:
        if not isinstance(text, str):
            raise TypeError(f"text must be a string, not {type(text).__name__}")
        vars(self).pop("_layout", None)
        after = self._next[removed[-1] if removed else before]
        for token in removed:
            del self._values[token], self._next[token], self._previous[token]
        added = {str(number): value for number, value in enumerate(_TOKEN.findall(text), self._next_id)}
        self._next_id += len(added)
        self._values.update(added)
        self._link([before, *added, after])
        return list(added)

    def _link(self, tokens: Sequence[str]) -> None:
        for left, right in pairwise(tokens):
            self._next[left] = right
            self._previous[right] = left


def _first_free(ids: Sequence[str]) -> int:
    return 1 + max((int(token) for token in ids if token.isdecimal()), default=0)


def _widen(values: Sequence[str], index: int, direction: int, words: int) -> int:
    while words and 0 <= index + direction < len(values):
        index += direction
        words -= not values[index].isspace()
    return index


def _labelled(value: str, token: str) -> str:
    # The id follows the word, so that the word keeps its leading space and stays one model token.
    return value.replace("\r", "\\r").replace("\n", "\\n") if value.isspace() else f"{value}[{token}]"


def _read_tokens(saved: Any) -> dict[str, str]:
    match saved:
        case {"tokens": dict(tokens), "order": list(order)}:
            pass
        case _:
            raise ValueError("expected an object with 'tokens' (an object) and 'order' (a list of ids)")
    values: dict[str, str] = {}
    for token in order:
        if not isinstance(token, str) or token == _EDGE or token not in tokens:
            raise ValueError(f"'order' holds {token!r}, which is not an id in 'tokens'")
        if token in values:
            raise ValueError(f"'order' holds {token!r} twice")
        match tokens[token]:
            case {"value": str(value)}:
                values[token] = value
            case _:
                raise ValueError(f"token {token!r} has no string 'value'")
    if unplaced := tokens.keys() - values.keys():
        raise ValueError(f"token {min(unplaced)!r} is missing from 'order'")
    return values
