"""Recorded runs and tiktoken's vocabularies, which live beside the repository and not in it."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

import pytest
from langchain_core.messages import BaseMessage, convert_to_messages

SHARED = Path(__file__).resolve().parents[2] / "shared"
VOCABULARY = SHARED / "vocabulary"
RUNS = sorted((SHARED / "transcripts" / "runs").glob("*.json"))

if VOCABULARY.is_dir():
    os.environ["TIKTOKEN_CACHE_DIR"] = str(VOCABULARY)

needs_shared = pytest.mark.skipif(not RUNS, reason="needs the recorded runs in ../shared/transcripts")
needs_vocabulary = pytest.mark.skipif(
    not VOCABULARY.is_dir(), reason="needs tiktoken's vocabularies in ../shared/vocabulary"
)


def load_run(path: Path) -> tuple[list[BaseMessage], list[dict[str, Any]]]:
    """A recorded run's messages and tool schemas."""
    run = json.loads(path.read_text(encoding="utf-8"))
    return convert_to_messages(run["messages"]), run["tools"]
