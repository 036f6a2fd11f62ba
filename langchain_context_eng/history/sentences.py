"""Shortening a reply to the whole sentences that carry its result."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..derived import derived
from ..tokens.counter import TokenCounter
from .entry import Entry
from .quoting import brief

ELLIPSIS = "…"

_SENTENCE = re.compile(
    r"(?:[#*][#* ]{0,8})?(?:\d{1,2}\. +)?\S[^\n]*?(?:[.!?][\"')*]*(?=\s)|[。！？]|(?=\n)|\Z)"
)
_LISTING = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)", re.DOTALL | re.MULTILINE)
# What announces, greets or offers says nothing of a result. Other languages are ranked without this.
_FILLER = re.compile(
    r"\W*(?:(?:now|next)\W+\S+(?: \S+){0,2}$"
    r"|(?:now|next|first|then),? (?:i['’]ll|i will|i need|we['’]ll|for|to)\b"
    r"|(?:(?:now|next|first|then),? )?(?:let['’]s|let me|i['’]ll (?:now|start|check|look|explore)"
    r"|i will (?:now|look|check)|here(?:['’]s| is| are)|sure|certainly|of course|hi|hey|hello"
    r"|thanks|thank you|wow|feel free|if you"
    r"|is there anything|you['’]re (?:absolutely )?(?:right|correct|welcome)"
    r"|i apologi[sz]e|i hope)\b)",
    re.IGNORECASE,
)
_LAYOUT = re.compile(r"#|\||---|\*\*[^*]+[^*.。]\*\*$")
_SPECIFIC = re.compile(r"[\d`_/]|\w\.\w")
_READ_AT_EACH_END = 1_500  # characters: a reply gives its result at its start or its end
_STATEMENT, _RUN_ON = 24, 320  # bytes: what is shorter says little, and what is longer is no sentence
_OPENING = 120  # characters of that


class Sentence(NamedTuple):
    place: int
    text: str
    is_filler: bool
    weight: float


def excerpt_of(reply: Entry, tokens: int, counter: TokenCounter) -> str:
    """The opening stretch and any closing question, or else the weightiest sentence, whatever its size."""
    ranked = sentences_of(reply)
    chosen = _stretch(sorted(ranked), tokens, counter) or ranked[:1]
    parts: list[str] = []
    end = 0
    for sentence in sorted(chosen):
        between = reply.text[end : sentence.place]
        gap = f" {ELLIPSIS} " if between.strip() else between
        parts.append(gap + sentence.text if parts else sentence.text)
        end = sentence.place + len(sentence.text)
    return "".join(parts) or brief(reply.text, _OPENING)


def _stretch(in_order: list[Sentence], tokens: int, counter: TokenCounter) -> list[Sentence]:
    """Sentences in a row, so that an item keeps the heading that it stands under."""
    body = [each for each in in_order if not (_FILLER.match(each.text) or each.text.startswith(("|", "---")))]
    question = [last for last in body[1:][-1:] if last.text.rstrip("*").endswith(("?", "？", "؟"))]
    question = [each for each in question if counter.text(each.text) <= tokens // 2]
    tokens -= sum(counter.text(each.text) for each in question)
    chosen = []
    for sentence in body[: len(body) - len(question)]:
        if (tokens := tokens - counter.text(sentence.text) - 1) < 0:
            break
        chosen.append(sentence)
    while chosen and (_leads_in(chosen[-1].text) or _LAYOUT.match(chosen[-1].text)):
        chosen.pop()
    return [*chosen, *question] if any(not each.is_filler for each in chosen) else []


@derived
def sentences_of(reply: Entry) -> list[Sentence]:
    """Those outside code listings, weightiest first."""
    prose = _LISTING.sub(lambda listing: "\n" * len(listing[0]), reply.text)
    ending = prose.find("\n", max(_READ_AT_EACH_END, len(prose) - _READ_AT_EACH_END))
    found = []
    for match in _SENTENCE.finditer(prose, 0, 4 * _READ_AT_EACH_END):
        if match.start() > _READ_AT_EACH_END:
            break
        found.append(match)
    if found and ending >= found[-1].end():
        found += _SENTENCE.finditer(prose, ending)
    weighed = (_weighed(match, number, len(found)) for number, match in enumerate(found))
    return sorted(weighed, key=lambda sentence: -sentence.weight)


def _leads_in(text: str) -> bool:
    return text.rstrip("*").endswith((":", "："))


def _weighed(match: re.Match[str], number: int, count: int) -> Sentence:
    text = match[0].rstrip()
    size = len(text.encode(errors="replace"))
    # An opening that leads into a list, such as "Committed these changes:", still states the outcome.
    is_layout = bool(_LAYOUT.match(text)) or (number > 0 and _leads_in(text))
    says_little = size < _STATEMENT or (text.isascii() and " " not in text)
    is_filler = says_little or is_layout or bool(_FILLER.match(text))
    # The opening states the outcome, the close may ask for a decision, and names and numbers are results.
    weight = 2 / (2 + number) + 0.3 * bool(_SPECIFIC.search(text)) + 0.2 * (number == count - 1)
    weight -= 2 * is_filler + 2 * says_little + (size > _RUN_ON)
    return Sentence(match.start(), brief(text, _OPENING) if len(text) > _RUN_ON else text, is_filler, weight)
