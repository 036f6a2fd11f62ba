"""Shares, with 95% confidence intervals that hold up in small samples."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def share(outcomes: Sequence[bool]) -> Estimate:
    """Wilson's score interval."""
    hits, size = sum(outcomes), len(outcomes)
    centre = (hits + _Z**2 / 2) / (size + _Z**2)
    reach = _Z * sqrt(hits * (size - hits) / size + _Z**2 / 4) / (size + _Z**2)
    return Estimate(hits / size, max(0.0, centre - reach), min(1.0, centre + reach))


def difference(outcomes: Sequence[bool], baseline: Sequence[bool]) -> Estimate:
    """Between shares of the same steps. Agresti and Min's interval: half a step is added to each cell."""
    changes = [one - other for one, other in zip(outcomes, baseline, strict=True)]
    gains, losses, size = changes.count(1) + 0.5, changes.count(-1) + 0.5, len(changes) + 2
    centre = (gains - losses) / size
    reach = _Z * sqrt(gains + losses - (gains - losses) ** 2 / size) / size
    return Estimate(sum(changes) / len(changes), max(-1.0, centre - reach), min(1.0, centre + reach))
