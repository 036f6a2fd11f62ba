"""Preparing text for a tokenizer that splits only at spaces and punctuation."""

from __future__ import annotations

import re
from unicodedata import normalize

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: words there are not set apart, or carry their particles.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0003134f]+"
)
_HUMP = re.compile(r"[A-Z](?:(?<=[a-z0-9].)|(?<=[A-Z].)(?=[a-z]))")
_ACCENTED = re.compile("[\u00c0-\u024f\u1e00-\u1eff]")
_WORD = re.compile(r"[^\W_]+")
_FILLER = (
    "a about again all also am an and any are as at be been but by can could did do does for from had has "
    "have how i if in is it its just me more my no not now of ok okay on or our please s should so t tell "
    "thank thanks that the their them then there these they this to us was we were what when where which who "
    "why will with would yes you your"
)
_STOP_WORDS = frozenset(_FILLER.split())
_LEAST_STEM, _LONGEST_ENDING = 4, 3


def indexable(text: str) -> str:
    """Splits `camelCase`, and turns unspaced scripts into overlapping pairs of characters."""
    text = _HUMP.sub(lambda hump: f" {hump[0]}", text.replace("\0", " "))
    if text.isascii():
        return text
    # The last character also stands alone, so that every character begins some term.
    text = _UNSPACED.sub(lambda run: f" {' '.join(_pairs(run[0]))} {run[0][-1]} ", text)
    return text.encode(errors="replace").decode()  # SQLite refuses lone surrogates


def folded(text: str) -> str:
    """In lower case and without accents, character for character."""
    return (
        text.lower() if text.isascii() else _ACCENTED.sub(lambda c: normalize("NFD", c[0])[0], text).lower()
    )


def words_of(query: str) -> list[str]:
    """What to look for, each once: the words, and the parts of compound identifiers."""
    words = [pair for run in _UNSPACED.findall(query) for pair in _pairs(run) or [run]]
    for word in _UNSPACED.sub(" ", query).split():
        if parts := _WORD.findall(indexable(word)):
            words += [word.strip(".,;:!?\"'`()"), *parts] if len(parts) > 1 else parts
    return list(dict.fromkeys(words))


def without_filler(words: list[str]) -> list[str]:
    return [word for word in words if word.lower() not in _STOP_WORDS]


def place_of(query: str, text: str) -> int:
    """Of the whole query in the text, or else of its longest word there. Endings may differ."""
    text, words = folded(text), sorted(without_filler(words_of(query)), key=len, reverse=True)
    stems = (word[: max(_LEAST_STEM, len(word) - _LONGEST_ENDING)] for word in words)
    places = (text.find(folded(form)) for form in (query.strip(), *words, *stems))
    return next((place for place in places if place >= 0), 0)


def phrase(text: str) -> str:
    """An FTS5 string that matches the text's terms in order. Nothing in it can act as query syntax."""
    terms = indexable(text).strip()
    if not _UNSPACED.match(terms[-1:]):
        return _quoted(terms)
    # In a document the run may go on, so its last character is the start of a term.
    return _quoted(terms[:-1]) if _UNSPACED.fullmatch(text) and len(text) > 1 else f"{_quoted(terms)}*"


def _quoted(terms: str) -> str:
    return '"{}"'.format(terms.replace('"', " "))


def _pairs(run: str) -> list[str]:
    return list(map(str.__add__, run, run[1:]))
