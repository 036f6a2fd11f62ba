"""What images, audio and documents cost."""

from __future__ import annotations

from ..messages.content import Block


def media_tokens(block: Block) -> int | None:
    return 1600 if block.get("type") in ("image", "image_url", "input_image") else None
