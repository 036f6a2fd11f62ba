"""What takes the place of models and tools in a replay."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field, InstanceOf

from ...providers.clients import client_of
from ...providers.description import Provider
from ...providers.marks import Mark, marks_inside, marks_outside
from .wording import names_in, wording_of

PROVIDER = "replay"  # LangChain derives the same name from `ChatReplay`, and trusts only usage that has it
SUMMARY_TOKENS = 600
_SUMMARY = (
    "## Session Intent\nDo what the user has asked.\n"
    "## Files Modified\nSee the names listed further down.\n"
    "## Decisions Made\nNo new ones.\n"
    "## Current State\nNames seen: {names}\n"
    "## Next Steps\nGo on working."
)


class ChatReplay(BaseChatModel):
    """A chat model whose replies are a function of the bound tools, the messages and the cache marks."""

    respond: Callable[[list[Any], list[BaseMessage], list[Mark]], AIMessage] = Field(exclude=True, repr=False)
    schemas: list[Any] = Field(default_factory=list, exclude=True, repr=False)
    model_kwargs: dict[str, Any] = Field(default_factory=dict, exclude=True, repr=False)
    plays: InstanceOf[Provider] | None = Field(default=None, exclude=True, repr=False)
    """What `describe` is to say of it."""

    @property
    def _llm_type(self) -> str:
        return PROVIDER

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Self:
        schemas = list(map(convert_to_openai_tool, tools))
        return self.model_copy(update={"schemas": schemas, "model_kwargs": {**kwargs, "tools": tools}})

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        marks = [*marks_outside(client_of(self, kwargs), messages), *marks_inside(messages)]
        return ChatResult(generations=[ChatGeneration(message=self.respond(self.schemas, messages, marks))])


def declared_tools(schemas: Mapping[str, Mapping[str, Any]]) -> list[BaseTool]:
    """Tools that put their schemas in the request. They have no body: results come from the recording."""
    return [
        StructuredTool(
            name=name,
            description=schema.get("description", name),
            args_schema=schema.get("parameters", {"type": "object", "properties": {}}),
        )
        for name, schema in schemas.items()
    ]


def write_summary(messages: Sequence[BaseMessage], tokens: Callable[[str], int]) -> str:
    """The newest names in the request that fit in a summary: about the most that a real one could keep."""
    # Some policies hand their summariser the history as JSON or a repr, with line breaks escaped.
    lines = "\n".join(map(wording_of, messages)).replace("\\n", "\n").splitlines()
    kept: dict[str, None] = {}
    room = SUMMARY_TOKENS
    for name in (name for line in reversed(lines) for name in names_in(line) if name not in kept):
        room -= tokens(f" {name}")
        if room < 0:
            break
        kept[name] = None
    return _SUMMARY.format(names=" ".join(reversed(kept)))
