"""What the checks that ask a model share."""

from __future__ import annotations

from ... import options
from ...effects import Routine
from ...models import ModelLike
from ...scanning.request import Request
from ...scanning.result import ScanResult
from ...scanning.scanner import OnError
from ..validator import Validator
from .judge import Judge, JudgeFailed

DEFAULT_JUDGE = "gpt-4o-mini"


class SemanticValidator(Validator):
    tier = "semantic"

    def __init__(
        self,
        model: ModelLike = DEFAULT_JUDGE,
        on_error: OnError = None,
        *,
        every_n_steps: int = 1,
        judge_limit: int | None = None,
        timeout: float = 60.0,
    ) -> None:
        """`model` is a chat model or its name. `timeout` is seconds a call.

        `judge_limit` is its window: by default its profile's, or 32,000. An overflow lowers it.
        """
        super().__init__(on_error)
        self.model = model
        self.every_n_steps = options.whole_number("every_n_steps", every_n_steps)
        window = options.optional_whole_number("judge_limit", judge_limit)
        self._judge = Judge(model, window, options.positive("timeout", timeout), self.get_name())

    def scan(self, request: Request) -> Routine[ScanResult]:
        while True:
            room = self._judge.room
            try:
                return (yield from self._examine(request))
            except Exception as error:
                if not self._judge.makes_room(error, room):
                    raise

    def _examine(self, request: Request) -> Routine[ScanResult]:
        raise NotImplementedError

    def _on_evidence(self, result: ScanResult, discarded: int) -> ScanResult:
        """A judge that saw faults and could quote none of them has not cleared the history."""
        result["metadata"]["discarded_quotes"] = discarded
        if discarded and result["passed"]:
            failure = JudgeFailed("the judge's quotes are not in the messages")
            if self.on_error == "raise":
                raise failure
            result["passed"], result["error"] = False, f"{type(failure).__name__}: {failure}"
        return result
