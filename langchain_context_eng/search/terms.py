"""From text to the terms by which it is found."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterable
from itertools import chain
from unicodedata import normalize

import regex
from Stemmer import Stemmer

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: words there are not set apart, or carry their particles.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0003134f]+"
)
_HUMP = re.compile(r"(?=[A-Z])(?:(?<=[a-z0-9])|(?<=[A-Z])(?=.[a-z]))")
_ACCENTED = re.compile("[\u00c0-\u024f\u1e00-\u1eff]")
_ASCII_WORD, _WORD = re.compile("[A-Za-z0-9]+"), regex.compile(r"[\p{L}\p{N}\p{M}]+")
_JSON_ESCAPE = re.compile(r"\\[\\nrt]")  # an escaped line break would join its "n" to the next word
_JOINERS = "_./-"
_SIGNS_TO_SPACES = bytes(b if b > 127 or chr(b).isalnum() or chr(b) in _JOINERS else 32 for b in range(256))
_FILLER = (
    "a about again all also am an and any are as at be been but by can could d did do does for from go had "
    "has have hello hey hi how i if in is it its just ll m me more my no not now of ok okay on or our please "
    "re s should so t tell thank thanks that the their them then there these they this to us ve was we were "
    "what when where which who why will with would yes you your"
)
_STOP_WORDS = frozenset(_FILLER.split())
_LEAST_STEM, _LONGEST_ENDING = 4, 3
_LONGEST_TERM = 100  # characters; what runs on further is bulk, such as base64
_SHORT_CHUNK, _CHUNKS_KEPT = 24, 32_768  # bytes, and chunks: about 12 MB in all

_stemmer, _stemming = Stemmer("english", 0), threading.Lock()


def terms_in(text: str) -> set[str]:
    """Stems, compound names whole and by part, and unspaced scripts by characters and their pairs."""
    return set(_terms_of(text))


def terms_asked(query: str) -> list[str]:
    """Each once, in order. A single unspaced character counts only where it stands alone."""
    terms = dict.fromkeys(_terms_of(query))
    if not query.isascii():
        for run in _UNSPACED.findall(query):
            for character in run if len(run) > 1 else ():
                terms.pop(character, None)
    return list(terms)


def folded(text: str) -> str:
    """In lower case and without accents, character for character."""
    return (
        text.lower() if text.isascii() else _ACCENTED.sub(lambda c: normalize("NFD", c[0])[0], text).lower()
    )


def words_of(query: str) -> list[str]:
    """What to look for in a text itself, each once: the words, and the parts of compound identifiers."""
    words = [pair for run in _UNSPACED.findall(query) for pair in _pairs(run) or [run]]
    for word in _UNSPACED.sub(" ", query).split():
        if parts := _parts(word):
            words += [word.strip(".,;:!?\"'`()"), *parts] if len(parts) > 1 else parts
    return list(dict.fromkeys(words))


def without_filler(words: Iterable[str]) -> list[str]:
    return [word for word in words if word.lower() not in _STOP_WORDS]


def start_of_word(word: str) -> str:
    """Folded, and without what may be an ending: it occurs in most of the word's forms."""
    return folded(word[: max(_LEAST_STEM, len(word) - _LONGEST_ENDING)] if word.isalpha() else word)


def place_of(query: str, text: str) -> int:
    """Of the whole query in the text, or else of its longest word there. Endings may differ."""
    text, words = folded(text), sorted(without_filler(words_of(query)), key=len, reverse=True)
    places = map(text.find, (*map(folded, (query.strip(), *words)), *map(start_of_word, words)))
    return next((place for place in places if place >= 0), 0)


def _chunks(text: str) -> list[bytes]:
    """What lies between spaces and signs. As bytes, this takes a fraction of a pattern's time."""
    text = _JSON_ESCAPE.sub(" ", text) if "\\" in text else text
    return text.encode(errors="replace").translate(_SIGNS_TO_SPACES).split()


def _terms(chunk: bytes) -> tuple[str, ...]:
    text, unspaced = chunk.decode().strip(_JOINERS), list[str]()
    if not text.isascii():
        unspaced = [term for run in _UNSPACED.findall(text) for term in (*_pairs(run), *run)]
        text = _UNSPACED.sub(" ", normalize("NFC", text))
    parts = [folded(part) for part in _parts(text) if len(part) <= _LONGEST_TERM]
    if len(parts) > 1 and text.isascii() and len(text) <= _LONGEST_TERM:
        parts.append("".join(parts))  # so `max_retry` is `maxRetry`, and `PostgreSQL` is `postgresql`
    with _stemming:
        return (*unspaced, *_stemmer.stemWords([part for part in parts if part not in _STOP_WORDS]))


class _Vocabulary(dict[bytes, tuple[str, ...]]):
    """The terms of short chunks. A look-up runs no Python, and takes no lock."""

    def __missing__(self, chunk: bytes) -> tuple[str, ...]:
        terms = _terms(chunk)
        if len(chunk) <= _SHORT_CHUNK:
            if len(self) >= _CHUNKS_KEPT:
                self.clear()
            self[chunk] = terms
        return terms


_vocabulary = _Vocabulary()


def _terms_of(text: str) -> Iterable[str]:
    return chain.from_iterable(map(_vocabulary.__getitem__, _chunks(text)))


def _parts(word: str) -> list[str]:
    """Splits `camelCase` too."""
    word = word if word.islower() else _HUMP.sub(" ", word)
    return (_ASCII_WORD if word.isascii() else _WORD).findall(word)


def _pairs(run: str) -> list[str]:
    return list(map(str.__add__, run, run[1:]))
