"""Token estimates that need no vocabulary.

Tokens mostly start where one kind of character follows another. So each byte gets one of 16 classes, and
each pair of neighbouring classes has a price. That suits the words which a tokenizer has learned. A second
table, with finer classes of letters, prices what it has not: DNA, ciphers, little-used languages. The higher
count stands, and each character outside ASCII adds a price of its own. Every pass is a single call into C.
"""

from __future__ import annotations

import json
from binascii import unhexlify
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from zlib import adler32

from ..messages.content import as_bytes

UNIT = 64
"""Weights are in this many parts of a token."""
FIRST_LEAD = 0xC0
BLOCK = 64
"""Characters that differ only in their last byte."""
CHARACTERS_FILE = Path(__file__).with_name("characters.json")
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
SPELLING_CLASSES = {
    "outside ASCII, or control": b"",  # every byte not listed
    **{
        letters: (letters + letters.upper()).encode()
        for letters in ("a", "e", "iy", "ou", "t", "c", "g", "lnrs", "bdfhmp", "kvw", "jqxz")
    },
    "digit": b"0123456789",
    "blank or rule": b" \n\r\t-=*#",
    "common mark": b"_./\"',:()",
    "rare mark": b";[]{}<>!?$%&+@\\^`|~",
}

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
_SPELLING_WEIGHTS = bytes.fromhex(
    "04 00 00 00 00 00 00 18 00 00 1b 13 22 00 54 21"  # outside ASCII, or control
    "0d 50 42 24 49 02 05 33 00 00 1c 4b 2a 2e 3a 1b"  # a
    "00 31 26 30 2c 15 00 2c 00 00 31 00 2b 00 01 0e"  # e
    "00 2f 00 59 00 00 00 11 26 14 57 4b 26 39 1c 3c"  # iy
    "00 1e 0a 30 00 1a 0f 29 00 00 00 2b 25 00 45 47"  # ou
    "0d 22 00 00 2f 16 2b 39 00 00 1a 49 00 00 00 16"  # t
    "00 16 08 16 00 00 2a 2a 0f 08 00 0c 28 00 2f 2e"  # c
    "00 63 00 09 48 33 2e 21 1a 52 63 3f 25 00 00 2c"  # g
    "00 00 00 03 00 00 05 00 01 10 44 6a 22 00 00 06"  # lnrs
    "00 01 00 05 00 00 3f 40 0c 43 73 1c 26 1f 0c 4a"  # bdfhmp
    "07 45 01 09 18 4b 3f 1a 73 36 5d 58 17 22 00 2d"  # kvw
    "19 37 06 3e 14 1f 32 34 68 4b 5c 3e 2a 5e 2c 37"  # jqxz
    "49 28 27 28 22 11 22 21 22 1b 2c 28 0d 2e 23 3d"  # digit
    "03 10 0c 13 08 00 00 66 04 00 00 3d 42 01 17 16"  # blank or rule
    "12 00 15 02 18 00 11 22 10 00 1a 34 1a 28 04 6c"  # common mark
    "21 1e 31 35 34 21 1d 31 00 20 49 67 6b 10 4c 11"  # rare mark
)

# Adler-32's low half is the sum of the bytes, while that is under its modulus. `sum` is far slower.
_SUMMED_AT_ONCE = 65_520 // max(_PAIR_WEIGHTS + _SPELLING_WEIGHTS)
_SHORTEST_SPELLED = 64  # bytes; too few pairs to judge by, and too few tokens to matter
# A longer text is read at about this many evenly spaced places.
_SPELLING_SAMPLES, _CHARACTER_SAMPLES = 192, 48
_WIDEST_STRIDE = 97  # and a very long one at more
_SAMPLES, _SAMPLE_LENGTH = 256, 512
_GOLDEN_RATIO = 0.6180339887
_ASCII = bytes(range(128))


def _hex_digits(classes: Mapping[str, bytes]) -> bytes:
    """A table from each byte to its class, as a hex digit, so that `unhexlify` packs two neighbours."""
    numbers = {
        byte: number for number, members in reversed([*enumerate(classes.values())]) for byte in members
    }
    return "".join(f"{numbers.get(byte, 0):x}" for byte in range(256)).encode()


_CLASS_DIGITS, _SPELLING_DIGITS = _hex_digits(CLASSES), _hex_digits(SPELLING_CLASSES)


def estimate_tokens(text: str) -> int:
    """The rule of thumb: four UTF-8 bytes to a token."""
    return len(as_bytes(text)) // 4


def estimate_text(text: str) -> int:
    """About as many tokens as `o200k_base` gives. Very long texts are sampled, to bound the time."""
    if len(text) <= _SAMPLES * _SAMPLE_LENGTH:
        return (round(_weight(text) / UNIT) or 1) if text else 0
    stride = len(text) / _SAMPLES
    slack = stride - _SAMPLE_LENGTH
    # The offset within each stride varies, so that a periodic text is not always read at the same place.
    starts = (int(index * stride + index * _GOLDEN_RATIO % 1 * slack) for index in range(_SAMPLES))
    sample = "".join([text[start : start + _SAMPLE_LENGTH] for start in starts])
    return round(_weight(sample) * stride / _SAMPLE_LENGTH / UNIT)


def class_pairs(data: bytes) -> bytes:
    """A byte for each byte of the text, in no useful order, holding its class and the class before it."""
    # The neighbours at even places, then those at odd ones.
    digits = (b"\n" + data).translate(_CLASS_DIGITS)
    even, odd = len(digits) & ~1, len(data) & ~1
    return unhexlify(digits[:even] + digits[1 : odd + 1])


def spelling_pairs(data: bytes, stride: int) -> bytes:
    """The same for the finer classes, at every `stride`-th byte."""
    following = data[1::stride]
    pairs = bytearray(2 * len(following))
    pairs[::2], pairs[1::2] = data[:-1:stride], following
    return unhexlify(pairs.translate(_SPELLING_DIGITS))


def weight_as_words(data: bytes) -> int:
    return _total(class_pairs(data).translate(_PAIR_WEIGHTS))


def _weight(text: str) -> float:
    data = as_bytes(text)
    weight: float = weight_as_words(data)
    if len(data) >= _SHORTEST_SPELLED:
        pairs = spelling_pairs(data, _stride(len(data), _SPELLING_SAMPLES))
        weight = max(weight, _total(pairs.translate(_SPELLING_WEIGHTS)) * len(data) / len(pairs))
    if len(data) == len(text):
        return weight
    if len(data) < 2 * len(text):  # mostly ASCII, which would crowd the rest out of the sample
        text = data.translate(None, _ASCII).decode("utf-8", "surrogatepass")
    sample = text[:: _stride(len(text), _CHARACTER_SAMPLES)]
    return weight + sum(map(character_weight, sample)) * len(text) / len(sample)


def _stride(length: int, samples: int) -> int:
    """Odd, since lines and records of even length are common."""
    return length // samples | 1 if length < samples * _WIDEST_STRIDE else _WIDEST_STRIDE


def _total(weights: bytes) -> int:
    if len(weights) <= _SUMMED_AT_ONCE:
        return adler32(weights, 0) & 0xFFFF
    total = 0
    for start in range(0, len(weights), _SUMMED_AT_ONCE):
        total += adler32(weights[start : start + _SUMMED_AT_ONCE], 0) & 0xFFFF
    return total


@lru_cache(maxsize=8192)
def character_weight(character: str) -> int:
    """What it adds to its bytes' pairs. Where nothing is known of it, the worst case: a token a byte."""
    if character.isascii():
        return 0
    familiar, blocks = _characters()
    worst = UNIT * len(as_bytes(character))
    return familiar.get(character, blocks.get(ord(character) // BLOCK, worst))


@cache
def _characters() -> tuple[dict[str, int], dict[int, int]]:
    """The weights of characters that are a token by themselves, and of the others in partly known blocks."""
    stored = json.loads(CHARACTERS_FILE.read_bytes())
    familiar = {character: weight for weight, members in stored["familiar"] for character in members}
    return familiar, {block: weight for weight, members in stored["blocks"] for block in members}
