"""The settings of selection, which the engine does by default."""

from __future__ import annotations

from langchain_core.embeddings import Embeddings

from .. import options
from ..scanning.request import Request
from ..scanning.result import ScanResult
from ..scanning.scanner import OnError, Scanner
from .similarity import Similarity

MOST_PASSAGES = 3_000


class SelectionScanner(Scanner):
    """Sets how the engine brings back hidden passages that bear on the user's last turn.

    List it anywhere in `scanners`: selection always follows compaction. Alone, it changes nothing.

    Args:
        budget: The most tokens that passages may take; 0 turns selection off. They never take more than
            about a third of the room for messages. None, the engine's default, is sparing with agents.
        embeddings: Ranks by meaning as well as by words. Each hidden passage is embedded once per process,
            and the user's turn once per turn.
        min_similarity: The cosine below which `embeddings` count a passage as unrelated.
        on_error: With "ignore", a failure of `embeddings` is logged, and passages are ranked by words alone.
    """

    outcome = "passive"

    def __init__(
        self,
        budget: int | None = MOST_PASSAGES,
        *,
        embeddings: Embeddings | None = None,
        min_similarity: float = 0.3,
        on_error: OnError = "ignore",
    ) -> None:
        super().__init__(on_error)
        self.budget = None if budget is None else options.whole_number("budget", budget, least=0)
        if not isinstance(embeddings, Embeddings | None):
            raise TypeError(f"embeddings must be a LangChain Embeddings, not {embeddings!r:.80}")
        self.embeddings = embeddings
        self.min_similarity = options.fraction("min_similarity", min_similarity)
        self.similarity = Similarity(embeddings, self.min_similarity) if embeddings else None

    def scan(self, request: Request) -> ScanResult:
        return {"passed": True}
