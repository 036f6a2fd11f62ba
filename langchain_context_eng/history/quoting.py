"""Putting untrusted text inside text of ours, where it must stay data."""

from __future__ import annotations

from functools import cache

import regex

_OUR_TAGS = ("context_record", "tool_output", "transcript", "summary")
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_OPENER = r"[<＜﹤‹〈〈⟨˂ᐸ❮]"
_PADDING = r"[\s\p{M}\p{Cc}\p{Default_Ignorable_Code_Point}\p{Cf}\p{Pc}\p{Pd}/\\／∕⁄⧸⠀]*+"
_FOREIGN_LETTER = rf"[[\p{{L}}\p{{So}}\p{{Nl}}]--[\x00-\x7f{_UNSPACED}]]"  # full-width, Cyrillic, circled…

_LONGEST_UNIT = 2_000
"""Characters. Longer than any key, token or address; what runs on further is bulk, such as base64."""
_LOOK_AHEAD = 16  # characters, which is more than `_BREAK` needs
_DELIMITER = rf"""[\s"`,;|(){{}}\[\]<>，。、；：！？「」（）{_UNSPACED}]"""
_JOINER = r"[\p{Zs}\t\p{Pd}()./]{0,3}"
_BREAK = regex.compile(
    rf"""
    (?: (?<={_DELIMITER}) | (?={_DELIMITER})
      | (?<=/\p{{Lu}}?\p{{Ll}}[\p{{Ll}}\d_.-]{{2,40}}) (?=[/?])         # after a word in a path
    )
    (?! [\p{{M}}\u200d] )                                               # an accent stays with its letter
    (?! (?<=\d[A-Z]{{0,3}}{_JOINER}) {_JOINER}[A-Z]{{0,3}}\d )          # 4111 1111, (555) 010, 0001 M026
    (?! (?<=\d,?) ,?\d )                                                # 1,250,000
    """,
    regex.VERBOSE,
)


def fenced(tag: str, text: str, attributes: str = "") -> str:
    """The text between tags that nothing inside it can close or imitate."""
    if any(opener in text for opener in _OPENER[1:-1]):  # the pattern is slow to compile, and to run
        text = _look_alikes(tag).sub("&lt;", text)
    return f"<{tag}{' ' * bool(attributes)}{attributes}>\n{text}\n</{tag}>"


def brief(text: str, characters: int) -> str:
    """The start of the text, on one line, and cut only where `safe_cut` allows."""
    read = safe_cut(text, 4 * characters)  # enough, unless it is mostly white space
    line = " ".join(text[:read].split())
    if read == len(text) and len(line) <= characters:
        return line
    return f"{line[: safe_cut(line, characters)].rstrip()}…"


def safe_cut(text: str, position: int, *, forward: bool = False) -> int:
    """The nearest place at or before `position` that is inside no word, number or run of digit groups.

    Half of a card number or a key no longer matches the pattern of a redactor that runs after us. Use
    `forward` for the start of an excerpt, so that it too shrinks. A run too long to be a secret is cut at a
    space, or else where asked. The result can be either end of the text, so a
    caller that must make progress needs a fallback.
    """
    position = max(0, min(position, len(text)))
    before, after = _breaks_around(text, position)
    if after - before <= _LONGEST_UNIT:
        return after if forward else before
    space = text.find(" ", position, after) if forward else text.rfind(" ", before, position + 1)
    return position if space < 0 else space


def _breaks_around(text: str, place: int) -> tuple[int, int]:
    """The nearest on each side, or a place just out of reach."""
    if place in (0, len(text)):
        return place, place
    first, last = max(0, place - _LONGEST_UNIT - 1), min(len(text), place + _LONGEST_UNIT + 1)
    before = place
    while before > first and not _BREAK.match(text, before):
        before -= 1
    after = _BREAK.search(text, place, last + _LOOK_AHEAD)
    return before, min(last, after.start()) if after else last


@cache
def _look_alikes(tag: str) -> regex.Pattern[str]:
    """Matches the bracket that opens what a model could read as one of our tags."""
    # Spelling out both cases takes a tenth of the time to compile that ignoring case does.
    names = (
        _PADDING.join(
            f"[{letter}{letter.swapcase()}{_FOREIGN_LETTER}]" for letter in name if letter.isalpha()
        )
        for name in dict.fromkeys((*_OUR_TAGS, tag))
    )
    return regex.compile(rf"{_OPENER}(?={_PADDING}(?:{'|'.join(names)})(?![\p{{L}}\d]))", regex.V1)
