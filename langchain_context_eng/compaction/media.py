"""Making old images and files give way, where a provider limits their number or a request's bytes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from ..derived import derived
from ..history.cuts import Cut
from ..history.entry import Entry
from ..history.view import View
from ..messages.content import attachments_of, leaves_of, unwrapped
from ..tokens.media import is_media

_TARGET = 0.6
"""The share of a limit to come down to, so that the next image does not rewrite the request again."""
_MARKER_TOKENS = 100


class Load(NamedTuple):
    media: int = 0
    """Images, documents and recordings."""
    media_bytes: int = 0
    text_bytes: int = 0

    @property
    def bytes(self) -> int:
        return self.media_bytes + self.text_bytes


class MediaLimits(NamedTuple):
    media: int | None = None
    bytes: int | None = None

    def allow(self, load: Load, share: float = 1) -> bool:
        return all(
            most is None or amount <= share * most
            for amount, most in ((load.media, self.media), (load.bytes, self.bytes))
        )


def load_of(entries: Iterable[Entry]) -> Load:
    return Load(*map(sum, zip(*map(_load, entries), strict=True)))


def within_media_limits(view: View, limits: MediaLimits) -> View:
    """The oldest go first, and leave their text and a handle. Pinned ones and the user's newest stay."""
    load = load_of(view.entries)
    if limits.allow(load):
        return view
    unseen, cuts = {entry.handle for entry in view.unseen}, {}
    for entry in view.entries:
        is_new = entry.handle in unseen
        if limits.allow(load, 1 if is_new else _TARGET):
            break
        own = _load(entry)
        must_stay = entry.kind == "system" or view.log.is_pinned(entry) or (is_new and entry.kind == "user")
        if own.media and entry.handle and not must_stay:
            cuts[entry.handle] = Cut("clip", entry.tokens + _MARKER_TOKENS)
            load = Load(load.media - own.media, load.media_bytes - own.media_bytes, load.text_bytes)
    return view.with_cuts({handle: cut for handle, cut in cuts.items() if handle not in view.decisions.cuts})


@derived
def _load(entry: Entry) -> Load:
    media = [block for block in attachments_of(entry.message) if _is_media(block)]
    # Raw bytes travel as base64.
    sizes = (len(leaf) * 4 // 3 if isinstance(leaf, bytes) else len(str(leaf)) for leaf in leaves_of(media))
    return Load(len(media), sum(sizes), len(entry.full_text))


def _is_media(block: dict[str, Any]) -> bool:
    inner = unwrapped(block)
    return is_media(inner) or inner.get("type") == "computer_call_output"
