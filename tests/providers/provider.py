"""The provider: checks a request, counts it, and answers from a script."""

import json
import re
import threading
from dataclasses import replace
from itertools import accumulate

from .chat import Chat, LlamaCpp
from .loopback import Loopback
from .messages import Messages
from .responses import Responses
from .wire import Rejected, Reply, Usage, digest

_FORMATS = {"openai": Chat, "responses": Responses, "anthropic": Messages, "llama.cpp": LlamaCpp}
KINDS = tuple(_FORMATS)
_SMALLEST_CACHED_PREFIX = 1024
_PER_PART, _PER_MEDIA = 4, 1000
_MEDIA = ("image", "image_url", "input_image", "input_audio", "file", "input_file", "base64")
_UNREAD = ("type", "role", "id", "call_id", "tool_call_id", "tool_use_id", "signature", "status")
_TOKEN = re.compile(r"[ _./]?[A-Za-z]{1,9}|\d{1,3}| ?[!-/:-@[-`{-~]{1,3}\n?|\s{1,16}|.")


def rough_tokens(text):
    """A stand-in tokenizer that needs no vocabulary."""
    return len(_TOKEN.findall(text))


class Provider(Loopback):
    """A strict provider of one of `KINDS`.

    Args:
        window: The most tokens it takes. Chat completions and Anthropic also count the reply's limit.
        script: A function from the request's JSON to a `Reply` or a text; or a list of those, whose last
            one repeats. Rejected requests do not reach it.
        thinking: True adds reasoning items (Responses) or manual, signed thinking (Anthropic, which also
            takes "adaptive").
        count: The provider's tokenizer, as a function from a text to a number.

    Attributes:
        requests: The JSON of every request, rejected or not.
        rejections: The message of every 400 that a rule gave.
        usage: The `Usage` of every answered request.
    """

    def __init__(self, kind, *, window=128_000, script=("OK",), thinking=False, count=rough_tokens):
        self.window, self.script, self.count = window, script, count
        self.requests, self.rejections, self.usage = [], [], []
        self._format = _FORMATS[kind](thinking)
        self._cached = set()
        self._accepted = 0
        self._lock = threading.Lock()

    def model(self, **options):
        """The real chat model. Its profile gives the window; pass `profile=None` to hide that."""
        profile = {"max_input_tokens": self.window}
        defaults = {"model": "loopback", "api_key": "unused", "max_retries": 0, "profile": profile}
        return self._format.model(self.url, **defaults | options)

    def forget(self):
        """Empties the cache, which never expires by itself."""
        self._cached.clear()

    def respond(self, path, body):
        wire = self._format
        assert path.partition("?")[0] == wire.path, f"unexpected request to {path}"
        self.requests.append(body)
        parts, cacheable = wire.prompt(body)
        sizes = [_PER_PART + self._tokens(part) for part in parts]
        try:
            wire.check(body)
            wire.check_size(body, sum(sizes), self.window)
        except Rejected as rejection:
            self.rejections.append(str(rejection))
            return 400, wire.error(rejection.fields)
        with self._lock:
            number = self._accepted = self._accepted + 1
        reply = self._reply(body, number)
        self.closing.wait(reply.delay)
        if reply.status != 200:
            return reply.status, wire.error(
                {"type": "api_error", "message": reply.text or "Scripted failure"}
            )
        output = self._tokens([reply.text, *(list(call[:2]) for call in reply.calls)])
        with self._lock:
            usage = Usage(sum(sizes), output, *self._cache(parts[:cacheable], sizes[:cacheable]))
            self.usage.append(usage)
            answer = wire.answer(body, reply, usage, number)
        return 200, list(wire.stream(body, answer)) if body.get("stream") else answer

    def _reply(self, body, number):
        reply = self.script if callable(self.script) else self.script[min(number, len(self.script)) - 1]
        reply = reply(body) if callable(reply) else reply
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        calls = [(*call, f"call_{number}_{index}")[:3] for index, call in enumerate(reply.calls)]
        text = reply.text if isinstance(reply.text, str) else json.dumps(reply.text)
        return replace(reply, text=text, calls=calls)

    def _tokens(self, value):
        if isinstance(value, list):
            return sum(map(self._tokens, value))
        if not isinstance(value, dict):
            return self.count(str(value)) if value else 0
        if value.get("type") in _MEDIA:
            return _PER_MEDIA
        if "parameters" in value or "input_schema" in value:
            return self.count(json.dumps(value, separators=(",", ":")))
        if value.get("type") == "tool_use":
            return self._tokens([value["name"], json.dumps(value["input"], ensure_ascii=False)])
        return self._tokens([item for key, item in value.items() if key not in _UNREAD])

    def _cache(self, parts, sizes):
        """Tokens read from, and written to, an exact-prefix cache that never expires."""
        if sum(sizes) < _SMALLEST_CACHED_PREFIX:
            return 0, 0
        prefixes = list(accumulate(parts, lambda before, part: digest([before, part]), initial=""))[1:]
        read = sum(size for prefix, size in zip(prefixes, sizes, strict=True) if prefix in self._cached)
        read = read if read >= _SMALLEST_CACHED_PREFIX else 0
        self._cached.update(prefixes)
        return read, sum(sizes) - read
