"""How a provider's prompt cache behaves."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from .clients import Client, Dialect, client_of

MINUTE, HOUR = 60, 3_600
SURELY_COLD = HOUR
"""Where the lifetime is unknown. Caches held in memory are documented to last up to an hour."""
USUAL_LEAST_PREFIX = 1_024
_MOST_MARKS = 4
_CLAUDE_LOOK_BACK = 20
_TTL = re.compile(r"(\d+)([smhd])")
_SECONDS = {"s": 1, "m": MINUTE, "h": HOUR, "d": 24 * HOUR}
# Bedrock and Vertex refuse a request that marks one of these.
_OLDER_THAN_THE_CACHE = re.compile(r"claude-(instant|v?2|3-(haiku|sonnet|opus)|3-5-sonnet)")


@dataclass(frozen=True)
class LongLife:
    """The dearer cache that a mark can ask for."""

    ttl: str
    lifetime: float
    write: float
    """Its price, as a multiple of an ordinary input token."""


CLAUDE_HOUR = LongLife("1h", HOUR, 2.0)


@dataclass(frozen=True, kw_only=True)
class CacheRules:
    """The defaults describe a cache that works unasked, of which nothing more is known."""

    lifetime: float | None = None
    """Seconds for which an unused prefix is kept, if known."""
    hits_anywhere: bool = True
    """If not, a hit can end only where an earlier request had a mark or, unless `opt_in`, its end."""
    opt_in: bool = False
    """Whether a request without marks goes uncached."""
    least_prefix: int = USUAL_LEAST_PREFIX
    """A prefix of fewer tokens is not cached."""
    most_marks: int = 0
    look_back: int | None = None
    """How many blocks before a mark are searched for a hit, if not all."""
    dialect: Dialect | None = None
    """How to write a mark. None where we cannot."""
    long_life: LongLife | None = None

    @property
    def cold_after(self) -> float:
        """Seconds of disuse after which nothing is expected to be left."""
        return SURELY_COLD if self.lifetime is None else self.lifetime


AUTOMATIC = CacheRules()
CLAUDE = CacheRules(
    lifetime=5 * MINUTE,
    hits_anywhere=False,
    opt_in=True,
    most_marks=_MOST_MARKS,
    look_back=_CLAUDE_LOOK_BACK,
    dialect=Dialect.ANTHROPIC,
    long_life=CLAUDE_HOUR,
)
# The fourth is the one that OpenAI puts at the end by itself.
BREAKPOINTS = CacheRules(
    lifetime=30 * MINUTE, hits_anywhere=False, most_marks=_MOST_MARKS - 1, dialect=Dialect.OPENAI
)


def seconds_in(ttl: object) -> float | None:
    """Reads a lifetime such as `5m`."""
    found = _TTL.fullmatch(ttl) if isinstance(ttl, str) else None
    return int(found[1]) * _SECONDS[found[2]] if found else None


def rules_of(client: Client) -> CacheRules | None:
    """None where the model has no cache."""
    advertised = client.profile.get("cache")
    if advertised is False:
        return None
    implicit, explicit = _section(advertised, "implicit"), _section(advertised, "explicit")
    dialect = client.family.dialect
    rules: CacheRules | None
    if dialect is Dialect.ANTHROPIC or (client.is_claude and dialect and client.family.seller != "openai"):
        rules = _claude(client, explicit)
    elif dialect is Dialect.OPENAI and explicit.get("max_breakpoints"):
        rules = _breakpoints(client)
    else:
        rules = _automatic(client, implicit)
    if rules is None:
        return None
    if least := explicit.get("min_tokens") or implicit.get("min_tokens"):
        rules = replace(rules, least_prefix=least)
    # A fallback is sent the same messages, and may refuse another provider's marks.
    others = (rules_of(client_of(fallback)) for fallback in client.fallbacks)
    if any(other is None or other.dialect != rules.dialect for other in others):
        rules = replace(rules, dialect=None)
    return rules


def _section(advertised: Any, name: str) -> Mapping[str, Any]:
    section = advertised.get(name) if isinstance(advertised, Mapping) else None
    return section if isinstance(section, Mapping) else {}


def _claude(client: Client, explicit: Mapping[str, Any]) -> CacheRules | None:
    seller, dialect = client.family.seller, client.family.dialect
    if not explicit and seller in ("aws", "google") and _OLDER_THAN_THE_CACHE.search(client.name):
        return None
    if not explicit and not client.is_claude:  # another maker's model behind Anthropic's API
        return replace(CLAUDE, lifetime=None, long_life=None)
    offered = CLAUDE_HOUR.ttl in explicit.get("ttl", ()) if explicit else seller != "aws"
    long_life = CLAUDE_HOUR if offered and dialect not in (Dialect.INVOKE, Dialect.OPENAI) else None
    return replace(CLAUDE, dialect=dialect, long_life=long_life)


def _breakpoints(client: Client) -> CacheRules:
    chosen = client.option("prompt_cache_options") or {}
    rules = replace(BREAKPOINTS, lifetime=seconds_in(chosen.get("ttl")) or BREAKPOINTS.lifetime)
    # Whoever asks for that mode means to choose what is written.
    return replace(rules, opt_in=True, dialect=None) if chosen.get("mode") == "explicit" else rules


def _automatic(client: Client, implicit: Mapping[str, Any]) -> CacheRules:
    """OpenAI keeps a prefix for as long as the model allows, unless the request says otherwise."""
    retention = client.option("prompt_cache_retention")
    offered = [retention] if retention else implicit.get("ttl", ())
    return CacheRules(lifetime=max(filter(None, map(seconds_in, offered)), default=None))
