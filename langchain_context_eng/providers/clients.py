"""Which model a LangChain client calls, and through whom."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import Any

from .window import layers


class Dialect(StrEnum):
    """How a client is told where a cached prefix ends."""

    ANTHROPIC = "anthropic"
    """`cache_control` on a block."""
    VERTEX = "vertex"
    """The same, but a result's mark goes in `additional_kwargs`."""
    INVOKE = "invoke"
    """The same through Bedrock's InvokeModel, whose client drops a block's lifetime."""
    CONVERSE = "converse"
    """A `cachePoint` block."""
    OPENROUTER = "openrouter"
    """`cache_control` on a text part."""
    OPENAI = "openai"
    """`prompt_cache_breakpoint` on a text part."""


@dataclass(frozen=True)
class Family:
    seller: str | None = None
    """As genai-prices names it."""
    dialect: Dialect | None = None


# By name, so that no integration need be installed. A subclass belongs to its nearest base here.
_FAMILIES = {
    "ChatAnthropic": Family("anthropic", Dialect.ANTHROPIC),
    "ChatAnthropicBedrock": Family("aws", Dialect.ANTHROPIC),
    "ChatAnthropicMantle": Family("aws", Dialect.ANTHROPIC),
    "ChatAnthropicVertex": Family("google", Dialect.VERTEX),
    "ChatBedrock": Family("aws", Dialect.INVOKE),
    "ChatBedrockConverse": Family("aws", Dialect.CONVERSE),
    "ChatOpenRouter": Family("openrouter", Dialect.OPENROUTER),
    "ChatOpenAI": Family("openai", Dialect.OPENAI),
    "AzureChatOpenAI": Family("azure"),
    "ChatOpenAIMantle": Family("aws"),
    "ChatGoogleGenerativeAI": Family("google"),
    "ChatVertexAI": Family("google"),
    "ChatDeepSeek": Family("deepseek"),
    "ChatMistralAI": Family("mistral"),
    "ChatGroq": Family("groq"),
    "ChatXAI": Family("x-ai"),
    "ChatFireworks": Family("fireworks"),
    "ChatTogether": Family("together"),
    "ChatCerebras": Family("cerebras"),
}
_NAME_FIELDS = ("base_model_id", "model_name", "model_id", "model")
_URL_FIELDS = ("openai_api_base", "anthropic_api_url", "base_url")
_CLASSES_REMEMBERED = 256


@dataclass(frozen=True)
class Client:
    name: str
    url: str | None
    family: Family
    profile: Mapping[str, Any]
    sources: tuple[Mapping[str, Any], ...]
    """Where the request's options come from. The first that has one wins."""
    fallbacks: tuple[Any, ...]

    @property
    def is_claude(self) -> bool:
        return "claude" in self.name

    def option(self, name: str) -> Any:
        for source in self.sources:
            if (value := source.get(name)) is not None:
                return value
        return None


def client_of(model: Any, settings: Mapping[str, Any] | None = None) -> Client:
    """Looks through `bind_tools`, `with_retry`, `with_fallbacks` and a pipe."""
    sources: list[Mapping[str, Any]] = [settings or {}]
    fallbacks: list[Any] = []
    fields: Mapping[str, Any] = {}
    kind: type = object
    for layer in layers(model):
        kind, fields = layer.__class__, getattr(layer, "__dict__", {})
        sources.append(fields.get("kwargs") or {})
        fallbacks += fields.get("fallbacks") or ()
    sources += (fields.get("model_kwargs") or {}, fields)
    sources += [body for source in sources if isinstance(body := source.get("extra_body"), Mapping)]
    name, url = _first_text(fields, _NAME_FIELDS) or "", _first_text(fields, _URL_FIELDS)
    family = _family_of(kind)
    if family.dialect is Dialect.INVOKE and fields.get("beta_use_converse_api"):
        family = _FAMILIES["ChatBedrockConverse"]
    elif family.dialect is Dialect.OPENAI and url and "openrouter.ai" in url:
        # This client strips `cache_control` from results, and OpenRouter translates OpenAI's marks.
        family = Family("openrouter", Dialect.OPENAI)
    return Client(name.lower(), url, family, fields.get("profile") or {}, tuple(sources), tuple(fallbacks))


@lru_cache(_CLASSES_REMEMBERED)
def _family_of(kind: type) -> Family:
    return next((_FAMILIES[base.__name__] for base in kind.__mro__ if base.__name__ in _FAMILIES), Family())


def _first_text(fields: Mapping[str, Any], names: tuple[str, ...]) -> str | None:
    return next((value for name in names if (value := fields.get(name)) and isinstance(value, str)), None)
