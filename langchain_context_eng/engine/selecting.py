"""Bringing back hidden passages that bear on the user's last turn."""

from __future__ import annotations

from .call import ModelCall


def select(call: ModelCall) -> None:
    """For now `SelectionScanner` does this, among the checks."""
