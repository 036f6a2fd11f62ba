"""What a text, a message or a list of tools costs in tokens."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, TypeAlias

from langchain_core.messages import BaseMessage, HumanMessage

from ..messages.calls import Call, calls_of
from ..messages.content import CALL_BLOCKS, REASONING_BLOCKS, Block, as_json, is_text
from ..messages.reasoning import has_sealed_reasoning, thoughts_of
from ..messages.replies import usage_of
from .estimator import estimate_text
from .media import dearest_image, media_tokens

_FRAMING = 4  # three tokens around each message, and its role
_LONGEST_REPLY = 128_000  # tokens; a report of more is a mistake, or a sum over several requests
# Providers verify or decode these fields. The model never reads them as text.
_OPAQUE = frozenset(
    {
        "base64",
        "cache_control",
        "encrypted_content",
        "encrypted_index",
        "encrypted_stdout",
        "signature",
        "thought_signature",
    }
)
_ENCODED = re.compile(r"data:[\w/.+-]+;base64,.*|[\w+/=-]{256,}", re.ASCII | re.DOTALL)


class TokenCounter(ABC):
    """Counts the parts of a request. To use another tokenizer, subclass it and override `text`."""

    approximate: bool = False
    """Whether the engine should correct these counts from the usage that the provider reports."""
    reply_tokens: int = 3
    """What a request costs once, to prime the reply."""

    @abstractmethod
    def text(self, text: str) -> int:
        """The text alone, with no framing."""

    def message(self, message: BaseMessage) -> int:
        """Everything of the message that a provider is sent, framing included."""
        content = message.content
        tokens = _FRAMING
        if message.name and message.type != "tool":  # a result's name is not sent: its call gave it
            tokens += 1 + self.text(message.name)
        tokens += self.text(content) if isinstance(content, str) else sum(map(self._block, content))
        calls = calls_of(message)
        for call in calls:
            tokens += self._call(call)
        if message.additional_kwargs or not isinstance(content, str):
            thoughts = sum(map(self.text, thoughts_of(message)))
            # Every provider restores it within a tool loop. Many drop that of a closing reply.
            tokens += max(thoughts, _hidden_reasoning(message, tokens)) if calls else thoughts
        return tokens

    def tools(self, schemas: Sequence[dict[str, Any]]) -> int:
        """OpenAI-format function schemas and providers' built-in tools, as the JSON most models are shown."""
        return sum(self.text(as_json(schema.get("function", schema))) for schema in schemas)

    def _call(self, call: Call) -> int:
        return self.text(f"{call.name} {_unescaped(call.args)}")

    def _block(self, block: str | Block) -> int:
        if isinstance(block, str):
            return self.text(block)
        if is_text(block):
            return self.text(block["text"])
        kind = str(block.get("type"))
        if kind in CALL_BLOCKS or kind in REASONING_BLOCKS:
            return 0  # `calls_of` or `thoughts_of` has it
        media: list[int] = []
        readable = self._readable(block, media)
        return sum(media) + (self.text(as_json(readable)) if readable else 0)

    def _readable(self, value: Any, media: list[int]) -> Any:
        """The value without what is not read as text. The price of any media in it goes into `media`."""
        if isinstance(value, list):
            return [self._readable(item, media) for item in value]
        if isinstance(value, bytes) or (isinstance(value, str) and _ENCODED.fullmatch(value, 0, 1024)):
            return None
        if not isinstance(value, dict):
            return value
        if (tokens := media_tokens(value, self._image, self.text)) is not None:
            media.append(tokens)
            return None
        return {key: self._readable(item, media) for key, item in value.items() if key not in _OPAQUE}

    def _image(self, width: int, height: int, low_detail: bool) -> int:
        return dearest_image(width, height, low_detail)


def _hidden_reasoning(reply: BaseMessage, visible: int) -> int:
    """From the usage reported for the reply. Claude's does not set its thinking apart."""
    if not (usage := usage_of(reply)) or not has_sealed_reasoning(reply):
        return 0
    reported: int | None = (usage.get("output_token_details") or {}).get("reasoning")
    tokens: int = usage.get("output_tokens", 0) - visible if reported is None else reported
    return tokens if tokens <= _LONGEST_REPLY else 0


def _unescaped(value: Any) -> str:
    """Keys and values as most models write them. JSON would raise the price of each newline and quote."""
    if isinstance(value, dict):
        return " ".join([f"{key} {_unescaped(item)}" for key, item in value.items()])
    if isinstance(value, list):
        return " ".join(map(_unescaped, value))
    return str(value)


class _Estimator(TokenCounter):
    approximate = True

    def text(self, text: str) -> int:
        return estimate_text(text)


class _TextFunction(TokenCounter):
    def __init__(self, function: Callable[[str], int]) -> None:
        self._function = function

    def text(self, text: str) -> int:
        return int(self._function(text))


class _MessagesFunction(TokenCounter):
    def __init__(self, function: Callable[[list[BaseMessage]], int]) -> None:
        self._function = function
        empty = HumanMessage("")
        self._empty = int(function([empty]))
        # What the function adds once to any list must not be charged to each message.
        self._per_list = max(0, 2 * self._empty - int(function([empty, empty])))
        self.reply_tokens = self._per_list or self.reply_tokens

    def text(self, text: str) -> int:
        return max(0, int(self._function([HumanMessage(text)])) - self._empty)

    def message(self, message: BaseMessage) -> int:
        return int(self._function([message])) - self._per_list


CounterLike: TypeAlias = TokenCounter | Callable[[str], int] | Callable[[list[BaseMessage]], int]
DEFAULT_COUNTER: TokenCounter = _Estimator()


def as_counter(counter: CounterLike | None) -> TokenCounter:
    """A `TokenCounter` from a function of a text or, as `trim_messages` takes, of a list of messages."""
    if counter is None:
        return DEFAULT_COUNTER
    if isinstance(counter, TokenCounter):
        return counter
    expected = "counter must be a TokenCounter, or a function from a text or a list of messages to a number"
    if not callable(counter) or isinstance(counter, type):
        raise TypeError(f"{expected}, not {counter!r:.80}")
    function: Callable[[Any], Any] = counter
    texts = ("Hello.", "The quick brown fox jumps over the lazy dog. " * 8)
    failure = None
    # Messages go first: a function of messages may also take a string, as a list of one-letter messages.
    for adapter, probes in (
        (_MessagesFunction, [[HumanMessage(text)] for text in texts]),
        (_TextFunction, texts),
    ):
        try:
            short, long = map(function, probes)
            if isinstance(short, Real) and isinstance(long, Real) and 0 <= float(short) < float(long):
                return adapter(function)
        except Exception as error:  # the wrong kind of argument can fail in any way
            failure = error
    raise TypeError(f"{expected} that grows with the text; {counter!r:.80} gave none") from failure
