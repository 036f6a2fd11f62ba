"""Each model's window: from its description or, where that is wrong or silent, from its provider's errors."""

from __future__ import annotations

from collections.abc import Hashable
from time import time
from typing import Any, NamedTuple

from ..memo import MEGABYTE, Memo
from ..providers.clients import client_of
from ..scanning.reporting import logger
from .learned import least

_SHARED_FOR = 3_600
"""Seconds. Then one rejected request teaches it again, if it still holds."""


class _Found(NamedTuple):
    window: int
    until: float


class Windows:
    """Shared by every thread, so it takes only what a provider has confirmed, and not for good."""

    def __init__(self, given: int | None) -> None:
        self._given = given
        self._found: Memo[Hashable, _Found] = Memo(MEGABYTE)
        self._warned: Memo[Hashable, bool] = Memo(MEGABYTE)
        self._has_found = False

    def of(self, model: Any, described: int | None) -> int | None:
        window = least(self._given, described)
        if self._has_found and (found := self._found.get(_key(model))) and time() < found.until:
            return least(window, found.window)
        if window is None and not self._warned.get(key := _key(model)):
            self._warned.put(key, True)
            logger.warning(
                "%s does not say how large its window is. It will be learned from the first overflow error; "
                "pass model_limit to avoid that error.",
                type(model).__name__,
            )
        return window

    def share(self, model: Any, window: int) -> None:
        self._has_found = True
        self._found.put(_key(model), _Found(window, time() + _SHARED_FOR))


def _key(model: Any) -> Hashable:
    """Not the object, which dynamic selection may build anew for each call."""
    client = client_of(model)
    return type(model).__name__, client.name, client.url, client.option("deployment_name")
