"""What images, audio, video and PDFs cost. They are priced by what they show, and never fetched."""

from __future__ import annotations

from base64 import b64decode
from collections.abc import Callable
from io import BytesIO
from math import ceil
from typing import Any, NamedTuple

from ..messages.content import Block

ImagePrice = Callable[[int, int, bool], int]
"""Tokens from width, height and whether low detail was asked for."""

# Assumed of media that is only linked to, or that cannot be read.
_UNKNOWN_IMAGE = (1092, 1092)
_UNKNOWN_SECONDS = 60
_UNKNOWN_PAGES = 5
# Near the dearest provider's price, because a low count overflows the window.
_PER_PAGE = 2300
_PER_SECOND = {"audio": 32, "video": 300}
_IMAGE_HEADER = 512 * 1024  # base64 characters; a JPEG's size follows its metadata

_KINDS = {
    **dict.fromkeys(("image", "image_url", "input_image", "computer_screenshot"), "image"),
    "image_generation_call": "image",
    **dict.fromkeys(("audio", "input_audio", "audio_url"), "audio"),
    **dict.fromkeys(("video", "video_url"), "video"),
    **dict.fromkeys(("file", "input_file", "document", "media", "text-plain"), "file"),
}
_HOLDERS = ("source", "file", "image_url", "input_audio", "audio_url", "video_url")
_PAYLOADS = ("base64", "data", "file_data", "result", "url", "image_url", "bytes")


class _Media(NamedTuple):
    kind: str
    mime: str
    payload: str | bytes
    """Base64 or raw bytes. Empty if the media is only linked to."""
    low_detail: bool

    def read(self, limit: int | None = None) -> bytes:
        if isinstance(self.payload, bytes):
            return self.payload
        try:
            return b64decode(self.payload[:limit] + "==")
        except ValueError:
            return b""


def openai_image(width: int, height: int, low_detail: bool) -> int:
    """gpt-4o's rule: fit within 2048², shrink the short side to 768, and pay by the 512-pixel tile."""
    if low_detail:
        return 85
    scale = min(1, 2048 / max(width, height), 768 / min(width, height))
    across, down = (ceil(max(1, round(side * scale)) / 512) for side in (width, height))
    return 85 + 170 * across * down


def dearest_image(width: int, height: int, low_detail: bool) -> int:
    """For an unknown provider: the higher of gpt-4o's price and Claude's, which is by the 28-pixel patch."""
    patches = 0 if low_detail else min(4784, ceil(width / 28) * ceil(height / 28))
    return max(patches, openai_image(width, height, low_detail))


def media_tokens(block: Block, image: ImagePrice, text: Callable[[str], int]) -> int | None:
    """The price of a media block in any provider's format, or None for any other block."""
    media = _parse(block)
    if media is None:
        return None
    if media.kind == "image":
        return image(*_dimensions(media.read(_IMAGE_HEADER)), media.low_detail)
    data = media.read()
    if media.kind in _PER_SECOND:
        return ceil(_seconds(data) * _PER_SECOND[media.kind])
    if data and (media.mime.startswith("text/") or media.mime.endswith(("json", "xml", "yaml"))):
        return text(data.decode("utf-8", "replace"))
    return _pages(data) * _PER_PAGE


def is_media(block: Block) -> bool:
    return _parse(block) is not None


def _parse(block: Block) -> _Media | None:
    # Bedrock's blocks have no type: their one key names it.
    name = str(block.get("type") or next(iter(block), ""))
    kind = _KINDS.get(name)
    if kind is None:
        return None
    fields: dict[str, Any] = dict(block)
    for holder in (name, *_HOLDERS):
        if isinstance(fields.get(holder), dict):
            fields |= fields.pop(holder)
    if "text" in fields or {"text", "content"} & {str(fields.get("type")), str(fields.get("source_type"))}:
        return None  # a document given as plain text
    if "type" not in block and "bytes" not in fields and "s3Location" not in fields:
        return None
    mime = str(fields.get("mime_type") or fields.get("media_type") or fields.get("mimeType") or "")
    key = next((key for key in _PAYLOADS if fields.get(key) and isinstance(fields[key], str | bytes)), None)
    payload = fields[key] if key else ""
    if isinstance(payload, str) and payload.startswith("data:"):
        header, _, payload = payload.partition(",")
        mime = header.removeprefix("data:").partition(";")[0]
    elif key in ("url", "image_url"):
        payload = ""
    family = mime.partition("/")[0]
    kind = family if family in ("image", "audio", "video") else kind
    return _Media(kind, mime, payload, fields.get("detail") == "low")


# The readers are imported on first use. Each raises many kinds of error on damaged files, and a
# damaged attachment is for the provider to judge: it must not stop the count.


def _dimensions(data: bytes) -> tuple[int, int]:
    import imagesize  # type: ignore[import-untyped]

    width, height = imagesize.get(BytesIO(data))
    return (ceil(width), ceil(height)) if width > 0 and height > 0 else _UNKNOWN_IMAGE


def _seconds(data: bytes) -> float:
    from tinytag import TinyTag

    try:
        return TinyTag.get(file_obj=BytesIO(data), tags=False).duration or _UNKNOWN_SECONDS
    except Exception:
        return _UNKNOWN_SECONDS


def _pages(data: bytes) -> int:
    if b"%PDF-" not in data[:1024]:
        return _UNKNOWN_PAGES
    from pypdf import PdfReader

    try:
        return len(PdfReader(BytesIO(data)).pages) or _UNKNOWN_PAGES
    except Exception:
        return _UNKNOWN_PAGES
