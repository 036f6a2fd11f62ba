"""Each model's window: from its description or, where that is wrong or silent, from its provider's errors."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import replace
from time import time
from typing import Any, NamedTuple
from weakref import ref

from ..memo import MEGABYTE, Memo
from ..providers.clients import client_of
from ..providers.description import Provider, describe
from ..providers.window import layers, reply_limit_within
from ..scanning.reporting import logger
from .learned import least

_SHARED_FOR = 3_600
"""Seconds. Then one rejected request teaches it again, if it still holds."""


class _Found(NamedTuple):
    window: int
    until: float


class _Described(NamedTuple):
    model: ref[Any]
    options: list[dict[str, Any]]
    """Copies of the request's settings and the model's fields, which can be edited in place."""
    provider: Provider


class Windows:
    """Shared by every thread, so it takes only what a provider has confirmed, and not for good."""

    def __init__(self, given: int | None) -> None:
        self._given = given
        self._found: Memo[Hashable, _Found] = Memo(MEGABYTE)
        self._warned: Memo[Hashable, bool] = Memo(MEGABYTE)
        self._has_found = False
        self._last: _Described | None = None

    def __reduce__(self) -> tuple[type, tuple[int | None]]:
        """A copy starts with nothing learned."""
        return Windows, (self._given,)

    def provider(self, model: Any, settings: Mapping[str, Any]) -> Provider:
        """The model's description, with the window that holds now."""
        provider = self._description(model, settings)
        if self._has_found and (found := self._found.get(_key(model))) and time() < found.until:
            return replace(provider, window=least(provider.window, found.window))
        if provider.window is None and not self._warned.get(key := _key(model)):
            self._warned.put(key, True)
            logger.warning(
                "%s does not say how large its window is. It will be learned from the first overflow error; "
                "pass model_limit to avoid that error.",
                type(model).__name__,
            )
        return provider

    def share(self, model: Any, window: int) -> None:
        self._has_found = True
        self._found.put(_key(model), _Found(window, time() + _SHARED_FOR))

    def _description(self, model: Any, settings: Mapping[str, Any]) -> Provider:
        """Made anew only for another model, or other options, than the last call had."""
        last, options = self._last, [settings, *(getattr(each, "__dict__", {}) for each in layers(model))]
        if last and last.model() is model and last.options == options:
            return last.provider
        provider = describe(model, settings)
        reply_limit = reply_limit_within(self._given, model, settings)
        provider = replace(provider, window=least(self._given, provider.window), reply_limit=reply_limit)
        with suppress(TypeError):  # a stand-in for a model, to which there can be no weak reference
            self._last = _Described(ref(model, self._forget), list(map(_copied, options)), provider)
        return provider

    def _forget(self, model: object) -> None:
        """A model that was made for one request may hold a user's key."""
        self._last = None


def _copied(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _copied(value) if type(value) is dict else value for name, value in options.items()}


def _key(model: Any) -> Hashable:
    """Not the object, which dynamic selection may build anew for each call."""
    client = client_of(model)
    return type(model).__name__, client.name, client.url, client.option("deployment_name")
