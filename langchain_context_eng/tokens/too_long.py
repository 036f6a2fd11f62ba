"""Reading a provider's complaint that a request is too large.

Some servers quote the request in their errors. So words count only if the request does not hold them too.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Literal, NamedTuple

from langchain_core.exceptions import ContextOverflowError, ModelInvalidRequestError, ModelRateLimitError

_pattern = partial(re.compile, flags=re.IGNORECASE)
_NUMBER = r"(\d{1,3}(?:,\d{3}){1,2}|\d{3,9})(?!\d)"
_INPUT = r"(?:prompt|input|messages|conversation|context|request|tokens?)"

_TOKENS = _pattern(
    r"(?:context|prompt)[_ ](?:length|window|size|limit)[_ ](?:exceed|overflow|is only)"
    r"|maximum (?:context|prompt|model|input|sequence) length|exceed_context_size|context (?:the )?overflows"
    r"|(?:exceed(?:s|ed)?|(?:longer|greater|larger) than) (?:[\w']+ ){0,4}"
    r"(?:context|token limit|number of tokens|configured limit|input length)"
    r"|\b(?:prompt|input|conversation|context) (?:is |was )?too (?:long|large)"
    r"|too many (?:input|prompt) tokens"
    r"|(?:input length|token count|(?:total|input|prompt) tokens)[^.\n]{0,30} exceed"
    r"|reduce the length of the (?:messages|input|prompt)|range of input length|`inputs` (?:tokens|must have)"
)
_TOKEN_LIMIT = _pattern(
    r"(?:(?:context|maximum (?:prompt|model|input|sequence|allowed)) (?:length|size|window)"
    r"(?: is| of)?(?: only)? |tokens > |tokens allowed |token limit:? |context limit: [\d +]+> "
    r"|(?:limit|max|maximum) of |must be <= |should be \[1, |too large for model with |n_ctx\W{1,4})"
    rf"\(?{_NUMBER}"
)
_BYTES = _pattern(
    r"request_too_large|(?:entity|payload|body|content|request) (?:size )?(?:is )?too large"
    r"|(?:request|payload|body|total image)(?: size)? exceeds (?:the )?"
    r"(?:maximum (?:allowed )?(?:size|number of bytes)|limit: \d+ bytes)"
)
_MEDIA = r"(?:images|image\(s\)|documents|media|pdf pages)"
_MEDIA_COUNT = _pattern(
    rf"too (?:many|much) {_MEDIA}|(?:at most|maximum of|more than|up to) \d+ {_MEDIA}|many-image requests"
    rf"|(?:number of {_MEDIA}|\d+ {_MEDIA})[^.\n]{{0,40}}(?:exceed|allowed|maximum)"
)
_MEDIA_LIMIT = _pattern(
    r"(?:at most|maximum(?: allowed)?(?: of| is|:)?|more than|up to|limit(?: of| is|:)|>) \(?(\d{1,4})\b"
    r"(?! pixels| pdf pages)"
)
_RATE_LIMIT = _pattern(
    r"rate[ _-]?limit|per[ -](?:min|hour|day|second)|\b[io]?tp[md]\b|quota|throttl|credits"
)
# For wordings that nobody has listed.
_ABOUT_SIZE = _pattern(
    rf"\b{_INPUT}\b[^.\n]{{0,60}}\b(?:too (?:long|large|big|many)|exceed|overflow|limit\b|not fit|capacity)"
    rf"|\b(?:too many|exceed\w*|shorten|not fit)\b[^.\n]{{0,60}}\b(?:{_INPUT}|window|length)\b"
)
_OTHER_CAUSE = _pattern(
    r"signature|tool_use|tool_call|schema|\brole\b|policy|filter|safety|api[ _]key|unsupported|unknown"
    r"|not supported|invalid model|validation errors?\b|max_(?:completion_|output_)?tokens|temperature"
    r"|cache_control|balance|billing|string too long|image"
)
_STATUS = re.compile(
    r"(?:error code|status(?:[ _]code)?|http|response)\W{1,3}([45]\d\d)\b|^([45]\d\d)\b", re.IGNORECASE
)
_CODES = frozenset({"context_length_exceeded", "exceed_context_size_error"})
_BAD_REQUEST, _TOO_LARGE, _TOO_MANY_REQUESTS = (400, 422), 413, 429
_READ = 4_000  # characters of an error; the rest can only be a quotation
_CAUSES_READ = 4


class Complaint(NamedTuple):
    about: Literal["tokens", "bytes", "media", "size", "nothing named"]
    """The last two are guesses: unlisted words that sound like size, and a bad request with no reason."""
    limit: int | None = None
    """The tokens, or the images and documents, that the provider says it takes."""

    @property
    def is_guess(self) -> bool:
        return self.about in ("size", "nothing named")


def complaint_in(error: BaseException, sent: Iterable[str] = ()) -> Complaint | None:
    """What the error says of the request's size. `sent` holds the request's texts."""
    said, status = f"{error!s:.{_READ}}\n{getattr(error, 'body', '')!s:.{_READ}}", _status_of(error)
    codes = {str(getattr(each, name, "")) for each in _causes(error) for name in ("code", "type")}

    quotable = _plain(" ".join(sent))

    def own(pattern: re.Pattern[str]) -> re.Match[str] | None:
        return next((match for match in pattern.finditer(said) if _plain(match[0]) not in quotable), None)

    if status == _TOO_MANY_REQUESTS or isinstance(error, ModelRateLimitError):
        return None
    if own(_RATE_LIMIT) or any(map(_RATE_LIMIT.search, codes)):
        return None
    if own(_MEDIA_COUNT):
        return Complaint("media", _number(own(_MEDIA_LIMIT)))
    limit = _number(own(_TOKEN_LIMIT))
    # Integrations choose the error's class by its words, so a quotation misleads them too.
    quoted = _TOKENS.search(said) is not None
    if own(_TOKENS) or codes & _CODES or (limit if quoted else isinstance(error, ContextOverflowError)):
        return Complaint("tokens", limit)
    if status == _TOO_LARGE or own(_BYTES):
        return Complaint("bytes")
    if (status in _BAD_REQUEST or isinstance(error, ModelInvalidRequestError)) and not own(_OTHER_CAUSE):
        return Complaint("size" if own(_ABOUT_SIZE) else "nothing named")
    return None


def is_overflow(error: BaseException) -> bool:
    """Whether the provider plainly says that the request is too large. A rate limit never does."""
    complaint = complaint_in(error)
    return complaint is not None and not complaint.is_guess


def limit_stated_in(error: BaseException) -> int | None:
    """The window, in tokens, where the error gives it."""
    complaint = complaint_in(error)
    return complaint.limit if complaint and complaint.about == "tokens" else None


def _plain(text: str) -> str:
    """A server may change the case or the spacing of what it quotes."""
    return " ".join(text.lower().split())


def _number(match: re.Match[str] | None) -> int | None:
    return int(match[1].replace(",", "")) if match else None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(_CAUSES_READ):
        if error is not None:
            yield error
            error = error.__cause__


def _status_of(error: BaseException) -> int | None:
    """The HTTP status, wherever the client keeps it."""
    for each in _causes(error):
        response = getattr(each, "response", None)
        boto = response.get("ResponseMetadata", {}) if isinstance(response, dict) else {}
        fields = (getattr(each, "status_code", None), getattr(response, "status_code", None))
        for status in (*fields, boto.get("HTTPStatusCode"), getattr(each, "code", None)):
            if isinstance(status, int) and 400 <= status < 600:
                return status
    written = _STATUS.search(str(error)[:80])
    return int(written[1] or written[2]) if written else None
