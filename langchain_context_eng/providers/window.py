"""How much a model can be sent."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

_REPLY_OPTIONS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")
_USUAL_REPLY = 8_192
_OLLAMAS_DEFAULT = 4_096  # on a machine with under 24 GiB of video memory
_WARNINGS_REMEMBERED = 64


def layers(model: Any) -> Iterator[Any]:
    """The model and what it wraps, as `bind_tools`, `with_retry`, `with_fallbacks` and a pipe do."""
    while model is not None:
        yield model
        fields = getattr(model, "__dict__", {})
        model = fields.get("bound", fields.get("runnable", fields.get("first")))


def window_of(model: Any, settings: Mapping[str, Any] | None = None) -> int | None:
    """The smallest window among the model and its fallbacks, where it is known."""
    windows = [_ollamas_window(model, settings)]
    for layer in layers(model):
        fields = getattr(layer, "__dict__", {})
        windows += map(window_of, fields.get("fallbacks") or ())
        windows.append((fields.get("profile") or {}).get("max_input_tokens"))
    return min(filter(None, windows), default=None)


def window_within(model_limit: int | None, model: Any) -> int | None:
    """`model_limit` outranks a profile, but not the size at which Ollama starts to drop messages."""
    if model_limit is None:
        return window_of(model)
    return min(model_limit, _ollamas_window(model, None) or model_limit)


def _ollamas_window(model: Any, settings: Mapping[str, Any] | None) -> int | None:
    """Ollama reports no overflow, so where the request sets no `num_ctx` the smallest default is assumed."""
    wrappers = [getattr(layer, "__dict__", {}) for layer in layers(model)]
    if not wrappers or "num_ctx" not in (fields := wrappers[-1]):
        return None
    # Given `options`, the client sends those in place of its own.
    given = (settings or {}, *(each.get("kwargs") or {} for each in wrappers))
    if window := next((each["options"] for each in given if each.get("options")), fields).get("num_ctx"):
        return int(window)
    name = str(fields.get("model"))
    if name.endswith(("-cloud", ":cloud")) or "//ollama.com" in str(fields.get("base_url")):
        return None  # hosted, with the model's whole window
    if (configured := os.environ.get("OLLAMA_CONTEXT_LENGTH", "")).isdecimal() and int(configured):
        return int(configured)
    _warn_of_default(name)
    return _OLLAMAS_DEFAULT


@lru_cache(_WARNINGS_REMEMBERED)
def _warn_of_default(name: str) -> None:
    logging.getLogger("langchain_context_eng").warning(
        "The Ollama model %r has no num_ctx, so its server may drop messages in silence from %d tokens on. "
        "Requests are held to that size. Set num_ctx on the model to use more.",
        name,
        _OLLAMAS_DEFAULT,
    )


def tools_bound_to(model: Any) -> list[Any]:
    options = (getattr(layer, "__dict__", {}).get("kwargs") or {} for layer in layers(model))
    return next((list(each["tools"]) for each in options if each.get("tools")), [])


def reply_limit_of(model: Any, settings: Mapping[str, Any] | None = None) -> int | None:
    """The longest reply that the request asks for."""
    sources = [settings or {}]
    for layer in layers(model):
        fields = getattr(layer, "__dict__", {})
        sources += (fields.get("kwargs") or {}, fields)
    for source in sources:
        for option in _REPLY_OPTIONS:
            if isinstance(value := source.get(option), int) and value > 0:
                return value
    return None


def reply_limit_within(
    window: int | None, model: Any, settings: Mapping[str, Any] | None = None
) -> int | None:
    """Where `window` is below the model's own, the reply can have the difference too."""
    asked = reply_limit_of(model, settings)
    if not asked or not window or (spare := (window_of(model) or 0) - window) <= 0:
        return asked
    return max(asked - spare, min(asked, reply_room(window, None)))


def reply_room(window: int, asked: int | None) -> int:
    """Some integrations ask by default for a reply as long as the window, which cannot be meant."""
    return asked if asked is not None and asked < 0.9 * window else min(window // 8, _USUAL_REPLY)
