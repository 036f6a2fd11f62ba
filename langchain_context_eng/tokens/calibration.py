"""Correcting the estimator with what the provider says a request cost."""

from __future__ import annotations

from typing import NamedTuple

# A report on a request of this size counts as much as the estimator does. Small requests are mostly framing.
_PRIOR_TOKENS = 1_000
_LEAST_SCALE, _GREATEST_SCALE = 0.85, 2.5
_MOST_UNSEEN = 32_000


class Calibration(NamedTuple):
    """The provider counts `scale * estimate + unseen`."""

    scale: float = 1.0
    unseen: int = 0
    """Tokens that only the provider sees, such as tools bound to the model and its own preamble.

    Negative where tools that we count are hidden from the model further on.
    """

    def real(self, estimate: int) -> int:
        return round(self.scale * estimate) + self.unseen

    def estimate(self, real: float) -> int:
        return int((real - self.unseen) / self.scale)

    def learn(self, estimate: int, reported: int, window: int | None, tools: int = 0) -> Calibration:
        """`tools` is the part of the estimate that may never have reached the model."""
        if window and reported > window:  # server-side tools add up several requests
            return self
        if (
            tools > _PRIOR_TOKENS
            and _LEAST_SCALE * (estimate - tools) <= reported < _LEAST_SCALE * estimate - _PRIOR_TOKENS
        ):
            return Calibration(
                max(1, self.scale), max(-tools, round(reported - max(1, self.scale) * estimate))
            )
        if reported < estimate / 2:  # some servers leave cached tokens out
            return self._replace(unseen=max(0, self.unseen))
        scale = (reported + _PRIOR_TOKENS) / (estimate + _PRIOR_TOKENS)
        scale = round(min(max(scale, _LEAST_SCALE), _GREATEST_SCALE), 3)
        most = window // 2 if window else _MOST_UNSEEN
        return Calibration(scale, min(max(0, round(reported - scale * estimate)), most))
