"""OpenAI's own counts, by the rules of its cookbook's "How to count tokens with tiktoken"."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..messages.calls import Call
from ..messages.content import as_json
from .counter import TokenCounter
from .media import openai_image

if TYPE_CHECKING:
    from tiktoken import Encoding

_PIECE = 100_000  # characters; tiktoken panics on a run of spaces that is much longer
_COUNTED = ("type", "description", "enum", "properties", "required")


class TiktokenCounter(TokenCounter):
    """Counts with an OpenAI model's tokenizer. tiktoken downloads the vocabulary on first use.

    Args:
        model_or_encoding: A model such as "gpt-4o", or an encoding such as "o200k_base".
    """

    def __init__(self, model_or_encoding: str = "o200k_base") -> None:
        import tiktoken

        if not isinstance(model_or_encoding, str):
            raise TypeError(f"model_or_encoding must be a name, not {type(model_or_encoding).__name__}")
        name = model_or_encoding.removeprefix("openai:")
        encodings = tiktoken.list_encoding_names()
        try:
            self.encoding_name = name if name in encodings else tiktoken.encoding_name_for_model(name)
        except KeyError:
            raise ValueError(
                f"model_or_encoding must be a model that tiktoken knows or one of {', '.join(encodings)}, "
                f"not {model_or_encoding!r}"
            ) from None

    @cached_property
    def _encoding(self) -> Encoding:
        import tiktoken

        return tiktoken.get_encoding(self.encoding_name)

    def text(self, text: str) -> int:
        encode = self._encoding.encode_ordinary
        return sum(len(encode(text[start : start + _PIECE])) for start in range(0, len(text), _PIECE))

    def tools(self, schemas: Sequence[dict[str, Any]]) -> int:
        functions = [schema["function"] for schema in schemas if "function" in schema]
        built_in = [schema for schema in schemas if "function" not in schema]
        return sum(map(self._function, functions)) + (12 if functions else 0) + super().tools(built_in)

    def _call(self, call: Call) -> int:
        # No rule is published for calls. OpenAI's models write the arguments as JSON.
        return self.text(call.name) + self.text(
            call.args if isinstance(call.args, str) else as_json(call.args)
        )

    def _function(self, function: dict[str, Any]) -> int:
        start = 10 if self.encoding_name == "cl100k_base" else 7
        heading = self.text(f"{function.get('name', '')}:{_description(function)}")
        return start + heading + self._members(function.get("parameters") or {})

    def _members(self, schema: dict[str, Any]) -> int:
        properties = schema.get("properties") or {}
        tokens = 3 + sum(self._property(*item) for item in properties.items()) if properties else 0
        if values := schema.get("enum"):
            tokens += sum(3 + self.text(str(value)) for value in values) - 3
        # The published rule ends here. Whatever else the schema holds counts as its JSON.
        rest = {key: value for key, value in schema.items() if key not in _COUNTED}
        return tokens + (self.text(as_json(rest)) if rest else 0)

    def _property(self, key: str, schema: Any) -> int:
        schema = schema if isinstance(schema, dict) else {}  # `true` is a schema too
        return 3 + self.text(f"{key}:{schema.get('type', '')}:{_description(schema)}") + self._members(schema)

    def _image(self, width: int, height: int, low_detail: bool) -> int:
        return openai_image(width, height, low_detail)


def _description(schema: dict[str, Any]) -> str:
    return str(schema.get("description") or "").removesuffix(".")
