"""What a provider accepts in a request, where providers differ."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from ..memo import MEGABYTE
from ..messages.model_names import FIRST_ALWAYS_ADAPTIVE, claude_generation
from .clients import Client, Dialect, client_of

_CLAUDES_LARGEST_REQUEST = 32 * MEGABYTE
_FIRST_WITH_LATE_SYSTEM = 5  # generation of Claude


class LateSystem(IntEnum):
    """Where a system message may stand once the conversation has begun. The strictest comes first."""

    NOWHERE = 0
    BEFORE_A_REPLY = 1
    """After a user turn or a result, and either last or followed by the model's reply."""
    ANYWHERE = 2


@dataclass(frozen=True, kw_only=True)
class RequestRules:
    """The defaults are for a caller that names no model."""

    late_system: LateSystem | None = None
    """None leaves it to `late_system_for`."""
    takes_blank_text: bool = False
    """Whether a reply with calls may have text that is only white space."""
    manual_thinking: bool | None = None
    """Whether Claude is asked to think within a budget. None if the model is not known to be Claude."""
    searches_tools: bool = False
    """Whether the server can keep tools out of the prompt until the model looks for them."""
    most_bytes: int | None = None


def request_rules_of(client: Client) -> RequestRules:
    """Those that suit the model and all its fallbacks."""
    clients = [client, *map(client_of, client.fallbacks)]
    claudes = [each for each in clients if each.is_claude or each.family.dialect is Dialect.ANTHROPIC]
    return RequestRules(
        late_system=min(map(_late_system, clients)),
        takes_blank_text=not claudes,
        manual_thinking=any(map(_thinks_manually, claudes)) if claudes else None,
        searches_tools=client.family.dialect in (Dialect.ANTHROPIC, Dialect.OPENAI)
        and "name" in client.profile,
        most_bytes=_CLAUDES_LARGEST_REQUEST if claudes else None,
    )


def late_system_for(author: str | None) -> LateSystem:
    """With no model named, by the one that wrote the last reply. Before any, the caller is taken to know."""
    takes_them = (
        author is None
        or author.startswith("gpt-")
        or (claude_generation(author) or 0) >= _FIRST_WITH_LATE_SYSTEM
    )
    return LateSystem.BEFORE_A_REPLY if takes_them else LateSystem.NOWHERE


def _late_system(client: Client) -> LateSystem:
    if not client.profile.get("mid_conversation_system_messages"):
        return LateSystem.NOWHERE
    return LateSystem.ANYWHERE if client.family.dialect is Dialect.OPENAI else LateSystem.BEFORE_A_REPLY


def _thinks_manually(client: Client) -> bool:
    on_bedrock: dict[str, Any] = client.option("additional_model_request_fields") or {}
    if isinstance(thinking := client.option("thinking") or on_bedrock.get("thinking"), dict):
        return thinking.get("type") == "enabled"
    # A gateway turns its own options into whichever kind the model has.
    is_direct = client.family.dialect is Dialect.ANTHROPIC and not client.option("reasoning_effort")
    return not is_direct and (claude_generation(client.name) or 0) < FIRST_ALWAYS_ADAPTIVE
