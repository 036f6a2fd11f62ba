"""`@context_check`: a function or a method as a scanner."""

from __future__ import annotations

import copy
import inspect
import math
import sys
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from importlib import import_module
from numbers import Real
from types import MethodType
from typing import Any, Literal, overload

from langchain_core.runnables import RunnableConfig

from .. import options
from ..effects import Effect, Routine, blocking
from ..models import backstage
from .adapters import Blueprint, as_scanner
from .ambient import inheriting
from .events import Tier, Timing
from .request import Request
from .result import ScanResult
from .scanner import OnError, Scanner, Verdict
from .verdicts import completed

Outcome = Literal["active", "passive"]
Function = Callable[..., Any]

_SIGNATURES = "(), (messages) or (messages, output), after any self"


class ContextCheck(Blueprint):
    """What `@context_check` returns: a scanner that can still be called as the function."""

    def __init__(self, function: Function, timing: Timing | None, settings: Mapping[str, Any]) -> None:
        if not callable(function) or isinstance(function, type | Scanner):
            raise TypeError(f"@context_check goes on a function or a method, not on {function!r:.80}")
        name = getattr(function, "__name__", type(function).__name__)
        super().__init__(name=name)
        self.function, self.__name__, self.__doc__ = function, name, function.__doc__
        needed = _required_parameters(name, function)
        self.needs_instance = needed[:1] == ["self"]
        self._arity = len(needed) - self.needs_instance
        if self._arity > 2:
            raise TypeError(f"{name} must take {_SIGNATURES}, not ({', '.join(needed)})")
        implied: Timing = "post" if self._arity == 2 else "pre"
        if self._arity and timing not in (None, implied):
            wanted = "(messages, output)" if timing == "post" else "(messages)"
            raise TypeError(f"timing={timing!r} needs {name} to take {wanted}")
        if not self._arity and inspect.iscoroutinefunction(function):
            raise TypeError(f"{name} makes a scanner at construction, so it cannot be async")
        self.timing = timing or implied
        self._settings, self._gave_result = settings, False
        self.threshold: float = settings["threshold"]
        vars(self).update(settings)
        if settings["every"] and self.timing == "pre":
            raise ValueError(f"every applies to post checks, and {name} is a pre check")

    @property
    def is_custom(self) -> bool:
        return True

    @property
    def may_redact(self) -> bool:
        """One that answers with a bool or a score cannot."""
        return self._gave_result and super().may_redact

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Its function's name now means this check, so that is the name under which pickle finds it."""
        module, name = (getattr(self.function, key, "") for key in ("__module__", "__qualname__"))
        if getattr(sys.modules.get(module), name, None) is self:
            return _named, (module, name)
        return super().__reduce_ex__(protocol)

    def __copy__(self) -> ContextCheck:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __get__(self, instance: object, owner: type | None = None) -> ContextCheck:
        if instance is None or not self.needs_instance:
            return self
        return ContextCheck(MethodType(self.function, instance), self.timing, self._settings)

    def as_scanner(self) -> Scanner:
        """Itself or, for a factory, the scanner that it makes, under this check's settings."""
        if self.needs_instance:
            raise TypeError(f"{self.name} takes self, so it belongs in a subclass of ContextMiddleware")
        if self._arity:
            return self
        made = as_scanner(f"what {self.name} returns", self.function())
        # A copy, since the factory may hand one scanner to several checks.
        scanner = copy.copy(made)
        vars(scanner).update(self._settings, name=self.name)
        scanner.timing = "post" if "post" in (self.timing, made.timing) else "pre"
        scanner.tier = "semantic" if "semantic" in (self.tier, made.tier) else "static"
        scanner.on_error = "raise" if made.on_error == "raise" else self.on_error or made.on_error
        return scanner

    def judge(self, request: Request, *, alone: bool = False) -> Routine[Verdict]:
        if self._arity and not self.needs_instance:
            return super().judge(request, alone=alone)
        return self._made.judge(request, alone=alone)

    def request_for(self, messages: Any, tools: Any, config: RunnableConfig) -> Routine[Request]:
        return Scanner.request_for(self if self._arity else self._made, messages, tools, config)

    def scan(self, request: Request) -> Routine[ScanResult]:
        messages, output = request.view.messages, request.output
        if self.timing == "post" and output is None:
            # By itself, a post check takes the last message for the reply.
            *messages, output = request.view.log.messages
        call = partial(self.function, *(messages, output)[: self._arity])
        slow = self.tier == "semantic" and not inspect.iscoroutinefunction(self.function)
        # A model that the function calls is no part of the agent's reply.
        with inheriting(backstage(request.config, self.get_name())):
            return self._result((yield blocking(call) if slow else Effect(call)))

    def _result(self, value: Any) -> ScanResult:
        if isinstance(value, bool):
            return {"passed": not value, "score": float(value)}
        if isinstance(value, Real) and not math.isnan(value):
            return {"passed": float(value) < self.threshold, "score": float(value)}
        if isinstance(value, Mapping):
            self._gave_result = True
            return completed(value)
        raise TypeError(f"{self.name} must return a bool, a score or a ScanResult, not {value!r:.80}")

    @cached_property
    def _made(self) -> Scanner:
        return self.as_scanner()


@overload
def context_check(function: Function, /) -> ContextCheck: ...
@overload
def context_check(
    *,
    timing: Timing | None = None,
    outcome: Outcome = "active",
    threshold: float = 0.5,
    on_error: OnError = None,
    message: str = Scanner.message,
    every: int = 0,
    tier: Tier = "static",
    trigger: float = 0.5,
) -> Callable[[Function], ContextCheck]: ...
def context_check(
    function: Function | None = None,
    /,
    *,
    timing: Timing | None = None,
    outcome: Outcome = "active",
    threshold: float = 0.5,
    on_error: OnError = None,
    message: str = Scanner.message,
    every: int = 0,
    tier: Tier = "static",
    trigger: float = 0.5,
) -> ContextCheck | Callable[[Function], ContextCheck]:
    """Makes a check of a function, or of a method of a `ContextMiddleware` subclass.

    `(messages)` is a pre check, `(messages, output)` a post check, and `()` returns a scanner. A check fires
    by returning True, a score of at least `threshold`, or a `ScanResult` that has not passed.

    Args:
        timing: `"pre"` or `"post"`, where the signature does not say. A factory is `"pre"` unless told.
        outcome: An `"active"` check blocks or rewrites. A `"passive"` one only reports.
        threshold: The score at which a check that returns a number fires.
        on_error: For a check that raises or returns anything else. By default that is logged, and an active
            check blocks. `"ignore"` lets the text through, and `"raise"` ends the run.
        message: The answer when it blocks.
        every: For a post check: also run every N tokens while the reply streams.
        tier: A label on events. In async runs, a sync `"semantic"` check runs in a thread.
        trigger: Stored on the scanner for your own use.
    """
    options.one_of("timing", timing or "pre", ("pre", "post"))
    if not isinstance(message, str) or not message.strip():
        raise TypeError(f"message must be a non-empty string, not {message!r:.80}")
    settings = {
        "outcome": options.one_of("outcome", outcome, ("active", "passive")),
        "threshold": options.number("threshold", threshold),
        "on_error": options.one_of("on_error", on_error, (None, "ignore", "raise")),
        "message": message,
        "every": options.whole_number("every", every, least=0),
        "tier": options.one_of("tier", tier, ("static", "semantic")),
        "trigger": options.number("trigger", trigger),
    }
    decorate = partial(ContextCheck, timing=timing, settings=settings)
    return decorate if function is None else decorate(function)


def checks_of(instance: object) -> list[ContextCheck]:
    """The object's decorated methods, in the order of their definition, base classes first."""
    members: dict[str, Any] = {}
    for kind in reversed(type(instance).__mro__):
        members.update(vars(kind))
    return [member.__get__(instance) for member in members.values() if isinstance(member, ContextCheck)]


def _named(module: str, name: str) -> Any:
    return getattr(import_module(module), name)


def _required_parameters(name: str, function: Function) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    required = [each for each in parameters if each.default is each.empty]
    if any(each.kind in (each.KEYWORD_ONLY, each.VAR_POSITIONAL) for each in required):
        raise TypeError(f"{name} must take {_SIGNATURES}")
    # `output=None` still asks for the reply.
    wanted = [each for each in parameters if each in required or each.name in ("messages", "output")]
    return [each.name for each in wanted if each.kind != each.VAR_KEYWORD]
