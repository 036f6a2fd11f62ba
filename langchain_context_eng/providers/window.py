"""How much a model can be sent."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

_REPLY_OPTIONS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")
_USUAL_REPLY = 8_192


def layers(model: Any) -> Iterator[Any]:
    """The model and what it wraps, as `bind_tools`, `with_retry`, `with_fallbacks` and a pipe do."""
    while model is not None:
        yield model
        fields = getattr(model, "__dict__", {})
        model = next((fields[key] for key in ("bound", "runnable", "first") if key in fields), None)


def window_of(model: Any) -> int | None:
    """The smallest window among the model and its fallbacks, where it is known."""
    windows: list[int | None] = []
    for layer in layers(model):
        fields = getattr(layer, "__dict__", {})
        windows += map(window_of, fields.get("fallbacks") or ())
        windows.append(fields.get("num_ctx") or (fields.get("profile") or {}).get("max_input_tokens"))
    return min(filter(None, windows), default=None)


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
