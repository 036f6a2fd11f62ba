"""The geometry of a timeline's chart. The template draws it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count, groupby

from ..timeline import KINDS, Frame, Timeline

_WIDEST_STEP = 240


class Chart:
    width, height = 1000, 290
    left, right, top, bottom = 52, 992, 26, 256

    def __init__(self, timeline: Timeline, most: int) -> None:
        """`most` is the number of tokens that the chart must reach up to."""
        self.frames, self.window = timeline.frames, timeline.window
        self.most = max(most, 10) * 1.06
        self.step_width = min((self.right - self.left) / len(self.frames), _WIDEST_STEP)

    def x(self, steps: float) -> float:
        return round(self.left + steps * self.step_width, 2)

    def y(self, tokens: float) -> float:
        return round(self.bottom - (self.bottom - self.top) * tokens / self.most, 1)

    def bands(self) -> Iterator[tuple[str, str]]:
        """Each kind with its outline, from the bottom up."""
        floor = [0] * len(self.frames)
        for kind in KINDS:
            roof = [below + frame.by_kind[kind] for below, frame in zip(floor, self.frames, strict=True)]
            if roof != floor:
                yield kind, " ".join([*self._stairs(roof), *reversed(self._stairs(floor))])
            floor = roof

    def reported(self) -> str:
        known = [(n, frame.reported) for n, frame in enumerate(self.frames) if frame.reported]
        return " ".join(f"{self.x(n + 0.5)},{self.y(tokens)}" for n, tokens in known)

    def token_ticks(self) -> list[tuple[float, str]]:
        return [(self.y(tokens), _short(tokens)) for tokens in _ticks(self.most, 5)]

    def step_ticks(self) -> list[tuple[float, int]]:
        steps = sorted({1, *_ticks(len(self.frames), 14)[1:]})
        return [(self.x(step - 0.5), step) for step in steps]

    @staticmethod
    def describe(number: int, frame: Frame) -> str:
        if frame.refusal:
            return f"Request {number}: {frame.refusal}"
        lines = [f"Request {number}: {frame.tokens:,} tokens"]
        lines += [f"{KINDS[kind]}: {frame.by_kind[kind]:,}" for kind in KINDS if frame.by_kind[kind]]
        if frame.reported:
            lines.append(f"Reported by the provider: {frame.reported:,}")
        return "\n".join([*lines, *map(str.capitalize, filter(None, (frame.compaction, frame.cache_break)))])

    def _stairs(self, heights: Sequence[int]) -> list[str]:
        points, start = [], 0
        for y, level in groupby(map(self.y, heights)):
            end = start + len(list(level))
            points += [f"{self.x(start)},{y}", f"{self.x(end)},{y}"]
            start = end
        return points


def _ticks(most: float, at_most: int) -> range:
    gaps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    return range(0, int(most) + 1, next(gap for gap in gaps if most / gap <= at_most))


def _short(tokens: int) -> str:
    if tokens >= 1_000_000:
        return f"{tokens / 1_000_000:g}M"
    return f"{tokens / 1_000:g}k" if tokens >= 1_000 else str(tokens)
