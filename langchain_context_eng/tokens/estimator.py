"""Token estimates that need no vocabulary.

Tokens mostly start where one kind of character follows another. So each byte gets one of 16 classes, and
each pair of neighbouring classes has a price. A character outside ASCII adds the price of its first byte,
which tells scripts apart. Every pass over the text is a single call into C.
"""

from __future__ import annotations

from binascii import unhexlify
from zlib import adler32

from ..messages.content import as_bytes

UNIT = 64
"""Weights are in this many parts of a token."""
FIRST_LEAD = 0xC0
CLASSES = {
    "control, or first byte of a symbol": b"\xe2",  # and every byte not listed
    "vowel": b"aeiou",
    "common consonant": b"hlnrst",
    "consonant": b"bcdfgmpy",
    "rare consonant": b"jkqvwxz",
    "capital": bytes(range(ord("A"), ord("Z") + 1)),
    "digit": b"0123456789",
    "space": b" ",
    "line break or tab": b"\n\r\t",
    "joiner": b"_./",
    "rule": b"-=*#",
    "quote or separator": b"\"',:;",
    "bracket or operator": b"()[]{}<>!?$%&+@\\^`|~",
    "first byte": bytes(range(FIRST_LEAD, 256)),
    "later byte of a box rule": b"\x80\x90\x94\x95",
    "later byte": bytes(set(range(0x80, FIRST_LEAD)) - set(b"\x80\x90\x94\x95")),
}
_CLASS_DIGITS = "".join(
    f"{next((index for index, members in enumerate(CLASSES.values()) if byte in members), 0):x}"
    for byte in range(256)
).encode()

# Printed by benchmarks/fit_estimator.py. A row is a class, and a column is the class that follows it.
_PAIR_WEIGHTS = bytes.fromhex(
    "40 2d 2d 2d 2d 2d 2d 3c 2d 2d 2d 2d 54 2d 01 14"  # control, or first byte of a symbol
    "44 01 01 01 01 44 33 35 58 3e 32 2e 40 2a 2d 2d"  # vowel
    "34 04 08 07 14 03 42 36 4e 3c 32 38 19 01 2d 2d"  # common consonant
    "40 05 06 17 02 4e 36 21 4c 3d 2e 27 43 01 2d 2d"  # consonant
    "41 06 15 01 2f 76 52 20 3d 20 5b 2e 4a 09 2d 2d"  # rare consonant
    "3e 01 0b 43 56 0c 3e 19 42 37 3a 32 41 20 2d 2d"  # capital
    "3e 3b 4e 40 5e 3a 15 22 30 3d 38 40 5c 4a 2d 2d"  # digit
    "28 04 01 01 01 03 5a 02 01 33 0a 22 0c 01 2d 2d"  # space
    "3a 46 3b 16 12 2e 38 32 04 36 2e 5c 5f 45 2d 2d"  # line break or tab
    "34 07 01 1f 02 17 4a 2b 13 0c 1f 15 1f 41 2d 2d"  # joiner
    "3d 05 07 27 1e 18 3c 3a 0f 13 02 01 1a 23 2d 2d"  # rule
    "40 25 27 2c 3c 34 2a 29 29 0e 01 0c 0f 34 2d 2d"  # quote or separator
    "32 20 4f 1e 41 22 4a 4e 21 0a 13 01 09 51 2d 2d"  # bracket or operator
    "2d 2d 2d 2d 2d 2d 2d 2d 2d 2d 2d 2d 2d 2d 18 01"  # first byte
    "01 01 05 3b 0f 3e 2d 0a 3f 33 3e 39 41 01 05 01"  # later byte of a box rule
    "47 01 01 01 1b 31 44 1b 1b 15 4b 22 4f 12 01 08"  # later byte
)
_LEAD_WEIGHTS = bytes(FIRST_LEAD) + bytes.fromhex(
    "40 40 ff 1d 2a d9 00 40 22 30 f7 43 40 2f 04 07"  # 0xc0
    "00 00 4d 40 07 06 00 07 00 04 0f 00 40 40 40 40"  # 0xd0
    "00 03 00 0c 00 20 00 00 00 85 00 1d 02 19 80 43"  # 0xe0
    "6e 80 80 80 80 80 80 80 80 80 80 80 80 80 80 80"  # 0xf0
)

_SAMPLES, _SAMPLE_LENGTH = 512, 512
_GOLDEN_RATIO = 0.6180339887


def estimate_tokens(text: str) -> int:
    """The rule of thumb: four UTF-8 bytes to a token."""
    return len(as_bytes(text)) // 4


def estimate_text(text: str) -> int:
    """About as many tokens as `o200k_base` gives. Very long texts are sampled, to bound the time."""
    if len(text) <= _SAMPLES * _SAMPLE_LENGTH:
        return max(1, round(_weight(text) / UNIT)) if text else 0
    stride = len(text) / _SAMPLES
    slack = stride - _SAMPLE_LENGTH
    # The offset within each stride varies, so that a periodic text is not always read at the same place.
    starts = (int(index * stride + index * _GOLDEN_RATIO % 1 * slack) for index in range(_SAMPLES))
    weight = sum(_weight(text[start : start + _SAMPLE_LENGTH]) for start in starts)
    return round(weight * stride / _SAMPLE_LENGTH / UNIT)


def class_pairs(data: bytes) -> bytes:
    """A byte for each byte of the text, in no useful order, holding its class and the class before it."""
    # Classes are hex digits, so decoding packs neighbours: those at even places, then those at odd ones.
    digits = (b"\n" + data).translate(_CLASS_DIGITS)
    even, odd = len(digits) & ~1, len(data) & ~1
    return unhexlify(digits[:even] + digits[1 : odd + 1])


def _weight(text: str) -> int:
    data = as_bytes(text)
    weights = class_pairs(data).translate(_PAIR_WEIGHTS)
    if not text.isascii():
        weights += data.translate(_LEAD_WEIGHTS)
    # Adler-32's low half is the sum of the bytes, exactly for up to 256 of them. `sum` is far slower.
    total = 0
    for start in range(0, len(weights), 256):
        total += adler32(weights[start : start + 256], 0) & 0xFFFF
    return total
