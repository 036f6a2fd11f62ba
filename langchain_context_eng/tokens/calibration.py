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
    """Tokens that only the provider sees, such as tools bound to the model and its own preamble."""

    def real(self, estimate: int) -> int:
        return round(self.scale * estimate) + self.unseen

    def estimate(self, real: float) -> int:
        return int((real - self.unseen) / self.scale)

    def learn(self, estimate: int, reported: int, window: int | None) -> Calibration:
        # Some servers leave cached tokens out, and server-side tools add up several requests.
        if reported < estimate / 2 or (window and reported > window):
            return self
        scale = (reported + _PRIOR_TOKENS) / (estimate + _PRIOR_TOKENS)
        scale = round(min(max(scale, _LEAST_SCALE), _GREATEST_SCALE), 3)
        most = min(_MOST_UNSEEN, window // 4) if window else _MOST_UNSEEN
        return Calibration(scale, min(max(0, round(reported - scale * estimate)), most))
