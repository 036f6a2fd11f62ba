"""Paths, ids, links and symbols: the words that a model has to copy, because it cannot guess them."""

from __future__ import annotations

import re
import string

from .content import as_bytes

_NAME_BYTES = frozenset((string.ascii_letters + string.digits + "_./#@-").encode())
_SPACE_OUT = bytes(byte if byte in _NAME_BYTES else 32 for byte in range(256))
# A word counts if it holds a digit, an underscore, a slash, an inner dot or an inner capital.
# An amount does not: apart from its label it would mislead.
_NAME = re.compile(
    r" [.@-]*+(?!\d++\.\d\d?[^\w ]*+ )"
    r"(?=[A-Z#]*+[a-z]*+(?:-[a-z]++)*+(?:[\d_/]|(?<=[a-z])[A-Z]|[.@]\w|-[A-Z]*+\d))"
    r"([^ ]{4,160}\w)(?=[^\w ]*+ )"
)
_LINK = re.compile(r"https?://[\w./#@%?=&:~+-]{3,200}[\w/]", re.ASCII)


def names_in(text: str) -> dict[str, None]:
    """As an ordered set: links, then the rest in order of first appearance."""
    links = _LINK.findall(text) if "://" in text else []
    words = dict.fromkeys(as_bytes(_LINK.sub(" ", text) if links else text).translate(_SPACE_OUT).split())
    return dict.fromkeys(links + _NAME.findall(f" {b' '.join(words).decode()} "))
