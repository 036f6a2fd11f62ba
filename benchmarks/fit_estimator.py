"""Fits the default estimator's weights to `o200k_base`.

    pip install scipy django babel
    python -m benchmarks.fit_estimator pairs       # prints a table for tokens/estimator.py
    python -m benchmarks.fit_estimator characters  # writes tokens/characters.json
    python -m benchmarks.fit_estimator spelling    # prints the other table

Each stage builds on the installed result of those before it. The text is what is installed (source, READMEs,
Django's scripts and translations, Babel's locale data) and generated tool output. No recorded agent run is
used, so that those can test the result. The weights therefore vary a little with what is installed: check
new ones with `python -m benchmarks.counting`.
"""

from __future__ import annotations

import base64
import codecs
import json
import random
import re
import string
import sys
import sysconfig
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from gettext import GNUTranslations
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import tiktoken
from babel import Locale
from scipy.optimize import lsq_linear

import tests.shared  # noqa: F401  (finds the vocabulary)
from langchain_context_eng.tokens import estimator
from langchain_context_eng.tokens.estimator import BLOCK, FIRST_LEAD, UNIT, class_pairs, weight_as_words

LANGUAGES = "ar bg bn de el es fa fr he hi hy ja ka km ko my pl pt ru ta te th tr uk vi zh_Hans zh_Hant"
# Scripts that the pairs are not fitted on, and languages in Latin letters that the vocabulary barely knows.
MORE_SCRIPTS, LITTLE_USED = "gu kk kn ml mn or pa si sr ug ur", "cy et eu fi ga hu is lt sq sw uz"
PAIRS, LEADS = 256, 256 - FIRST_LEAD
rng = random.Random(0)


def excerpts(texts: Iterable[str], count: int = 300) -> list[str]:
    texts = [text for text in texts if len(text) > 300]
    chosen = rng.choices(texts, weights=[min(len(text), 20_000) for text in texts], k=count)
    return [text[(start := rng.randrange(len(text) - 200)) : start + 2500] for text in chosen]


def files(root: Path, pattern: str) -> list[str]:
    paths = sorted(root.glob(pattern))
    return [path.read_text("utf-8", "ignore") for path in rng.sample(paths, min(300, len(paths)))]


def translations(language: str) -> str:
    """Django's messages or, where it has none, Babel's names of units and places."""
    django, lines = Path(find_spec("django").origin).parent, []
    for path in sorted(django.glob(f"**/locale/{language}/LC_MESSAGES/*.mo")):
        with path.open("rb") as file:
            lines += [text for key, text in GNUTranslations(file)._catalog.items() if key and len(text) > 12]
    if not lines:
        locale = Locale(language)
        lines += [name for names in locale.unit_display_names.values() for name in names.values()]
        lines += locale.territories.values()
    return re.sub(r"%\(\w+\)\w|%\w|\{\w*\}|<[^>]+>", "", " ".join(lines))


def generated(piece, separators: Iterable[str] = (" ", "\n", ", ")) -> list[str]:
    return [gap.join(piece() for _ in range(60)) for gap in rng.choices(list(separators), k=40)]


def corpus() -> Iterator[tuple[str, float, list[str]]]:
    """Kinds of text, each with how much it matters in an agent's history."""
    stdlib, packages = (Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib"))
    django = Path(find_spec("django").origin).parent
    python = excerpts(files(stdlib, "*.py") + files(packages, "lang*/**/*.py"))
    scripts = excerpts(files(django, "contrib/**/admin/js/*.js") + files(django, "**/*.css"))
    metadata = sorted((found.metadata.json for found in distributions()), key=lambda fields: fields["name"])
    readmes = excerpts(fields.get("description", "") for fields in metadata)
    prose = [" ".join(text.split()) for text in excerpts(topics.values())]
    words = re.findall(r"\b[a-z]{3,}\b", " ".join(readmes))
    paths = [f"/{path.relative_to(packages)}" for path in sorted(packages.glob("*/**/*.py"))]

    def number() -> str:
        return str(round(rng.uniform(0, 10 ** rng.randint(1, 7)), rng.choice([None, None, 2, 4])))

    def date() -> str:
        return "20{:02}-{:02}-{:02}T{:02}:{:02}".format(*(rng.randint(1, 28) for _ in range(5)))

    def phrase(most: int = 5, gap: str = " ") -> str:
        return gap.join(rng.choices(words, k=rng.randint(1, most)))

    def record(depth: int = 2):
        value = rng.choice([phrase, phrase, date, number, lambda: rng.randrange(1000), bool])
        if depth and rng.random() < 0.2 * depth + 0.1:
            return rng.choice([[record(depth - 1) for _ in range(3)], fields(depth - 1)])
        return value()

    def fields(depth: int = 2) -> dict:
        return {phrase(2, "_"): record(depth) for _ in range(5)}

    def log_line() -> str:
        return f"{date()} [{phrase(1).upper()}] {phrase(8)}: {number()}"

    def table_row() -> str:
        return f"| {phrase(1):12} | {number():>9}  {phrase(2):20} [{rng.randrange(100):3}%]"

    def numbered(text: str) -> str:
        text = text.replace("    ", rng.choice(["\t", "  "]))
        gap, first = rng.choice("\t→:"), rng.randrange(400)
        return "\n".join(f"{n:6}{gap}{line}" for n, line in enumerate(text.splitlines(), first))

    yield "python", 4, python
    yield "scripts", 3, scripts
    yield "tab-indented", 2, [text.replace("    ", "\t") for text in scripts + python]
    yield "numbered", 3, [numbered(text) for text in scripts + python]
    yield "html", 0.5, excerpts(files(django, "**/*.html"))
    yield "readmes", 4, readmes
    yield "prose", 4, prose
    for name, layout in {"json": {}, "indented": {"indent": 2}, "minified": {"separators": ",:"}}.items():
        yield name, 1, [json.dumps(fields(), **layout) for _ in range(200)]
    yield "escaped", 1, [json.dumps(text) for text in python + readmes]
    yield "paths", 1, generated(lambda: rng.choice(paths), "\n")
    yield "log", 0.5, generated(log_line, ["\n", "\r\n"])
    yield "versions", 0.5, generated(lambda: " + {name}=={version}".format_map(rng.choice(metadata)), "\n")
    yield "columns", 0.5, generated(table_row, "\n")
    yield "titles", 0.5, generated(lambda: phrase(8).capitalize(), ["\n", ". ", "\n- "])
    yield "base64", 0.5, generated(lambda: base64.b64encode(rng.randbytes(57)).decode(), ["", "\n"])
    yield "hex", 0.5, generated(lambda: rng.randbytes(20).hex(), ["", "\n"])
    yield "upper hex", 0.1, generated(lambda: rng.randbytes(20).hex().upper(), ["", "\n"])
    yield "uuids", 0.5, generated(lambda: str(uuid.UUID(bytes=rng.randbytes(16))))
    yield "numbers", 0.5, generated(number, [" ", ",", "\t", "\n", "    ", " | "])
    yield "digits", 0.2, generated(lambda: str(rng.randrange(10 ** rng.choice([1, 2, 30]))), " ,\t\n")
    yield "emoji", 0.3, generated(lambda: chr(rng.randint(0x1F300, 0x1F64F)), ["", " "])
    yield "symbols", 0.05, generated(lambda: rng.choice("→←•…—“”’✓✅❌⚠★≤│├└"), ["", " "])
    yield "rules", 0.1, generated(lambda: f"{phrase()}\n{rng.choice('-=─═*#') * rng.randint(20, 80)}", "\n")
    yield "colours", 0.1, generated(lambda: f"\x1b[{rng.randint(30, 37)}m{phrase()}\x1b[0m")
    yield "control", 0.05, generated(lambda: chr(rng.randrange(9)), [""])
    yield "blank", 0.01, generated(lambda: rng.choice(" \t\n") * rng.randint(20, 200), ["x"])
    for language in LANGUAGES.split():
        weight = 1 if language == "zh_Hans" else 0.05 if language in "de es fr pl pt tr" else 0.15
        yield language, weight, excerpts([translations(language)], 30)


def unfamiliar(prose: list[str]) -> Iterator[tuple[str, float, list[str]]]:
    """Letters that spell no word which the vocabulary has."""

    def letters(alphabet: str, *lengths: int) -> list[str]:
        def word() -> str:
            return "".join(rng.choices(alphabet, k=rng.choice(lengths)))

        return generated(word, " \n")

    for name, alphabet in {
        "dna": "ACGT",
        "AT-rich": "AAAATTTTCG",
        "GC-rich": "ATCCGG",
        "rna": "ACGU",
    }.items():
        yield name, 1, letters(alphabet, 70) + letters(alphabet.lower(), 10) + letters(alphabet, 3, 20)
    yield "protein", 2, letters("AAACDDEEEFGGGHIIKKLLLLMNNPPQQRRSSSTTVVVWY", 60)
    yield "random", 1, letters(string.ascii_lowercase, 4, 7, 10) + letters(string.ascii_uppercase, 5, 40)
    yield "base32", 0.3, letters(string.ascii_uppercase + "234567", 32)
    yield "printable", 0.3, letters(string.printable[:94], 16, 60)
    yield "marks", 0.3, letters(string.punctuation, 16, 60)
    yield "cipher", 1, [codecs.encode(text, "rot13") for text in prose]
    for language in LITTLE_USED.split():
        yield language, 0.15, excerpts([translations(language)], 30)


def features(text: str) -> np.ndarray:
    data = text.encode()
    pairs, octets = (
        np.bincount(np.frombuffer(b, np.uint8), minlength=256) for b in (class_pairs(data), data)
    )
    return np.concatenate([pairs, octets[FIRST_LEAD:]])


def prior(encoding: tiktoken.Encoding, texts: list[str]) -> np.ndarray:
    """How often a token starts between each pair of classes. An unseen character costs about its bytes."""
    starts, seen = np.full(PAIRS, 0.7), np.ones(PAIRS)
    for text in texts:
        pairs = np.frombuffer(class_pairs(text.encode()), np.uint8)
        lengths = [len(token) for token in encoding.decode_tokens_bytes(encoding.encode_ordinary(text))]
        offsets = np.cumsum([0, *lengths[:-1]])
        places = offsets // 2 + offsets % 2 * ((len(pairs) + 1) // 2)
        starts += np.bincount(pairs[places], minlength=PAIRS)
        seen += np.bincount(pairs, minlength=PAIRS)
    return np.r_[starts / seen, [1 if lead < 0xE0 else 2 for lead in range(FIRST_LEAD, 256)]]


def fit_pairs(encoding: tiktoken.Encoding) -> None:
    """First bytes stand in for the characters' weights, which the next stage fits."""
    kinds, everything = {}, []
    for name, weight, texts in corpus():
        everything += texts
        tokens = np.array([len(encoding.encode_ordinary(text)) for text in texts])
        kinds[name] = (weight, np.array([features(text) for text in texts]) / tokens[:, None])
    # Relative error, of each text and of each kind as a whole, with a weak pull to the prior.
    rows = [np.sqrt(weight / len(x)) * np.c_[x, np.ones(len(x))] for weight, x in kinds.values()]
    rows += [np.sqrt(weight) * np.r_[x.mean(0), 1][None] for weight, x in kinds.values()]
    pull = np.r_[[0.03] * PAIRS, [0.003] * LEADS]
    rows.append(pull[:, None] * np.c_[np.eye(PAIRS + LEADS), prior(encoding, everything)])
    system = np.vstack(rows)
    least = np.r_[[1 / UNIT] * PAIRS, [0] * LEADS]  # no text is free
    fit = lsq_linear(system[:, :-1], system[:, -1], bounds=(least, 255 / UNIT), method="bvls")
    weights = np.round(fit.x * UNIT).astype(np.uint8)
    for name, (_, x) in kinds.items():
        print(f"# {name:14}{(x @ weights).mean() / UNIT - 1:+.1%}")
    print_table("_PAIR_WEIGHTS", estimator.CLASSES, weights[:PAIRS])


def script_of(character: str) -> int:
    """A page of 128 characters, but for Latin-1's symbols, and for Han and Hangul, which run over many."""
    code = ord(character)
    return next(
        (
            first
            for first, last in ((0xA0, 0xBF), (0x4E00, 0x9FFF), (0xAC00, 0xD7A3))
            if first <= code <= last
        ),
        code & ~127,
    )


def fit_characters(encoding: tiktoken.Encoding) -> None:
    def beyond_pairs(text: str) -> float:
        return UNIT * len(encoding.encode_ordinary(text)) - weight_as_words(text.encode())

    def in_a_row(character: str) -> float:
        """The weight that prices it a fifth too high, since it joins with no neighbour, not even a space."""
        pairs = weight_as_words(2 * character.encode()) - weight_as_words(character.encode())
        return 1.2 * UNIT * len(encoding.encode_ordinary(character)) - pairs

    characters = [chr(code) for code in range(128, 0x20000) if not 0xD800 <= code < 0xE000]
    familiar = {each: None for each in characters if len(encoding.encode_ordinary(each)) == 1}
    rest = defaultdict(list)
    for character in (each for each in characters if each not in familiar):
        rest[ord(character) // BLOCK].append(character)
    blocks = {
        block: 8 * round(np.mean([*map(in_a_row, members)]) / 8)
        for block, members in rest.items()
        if any(len(encoding.encode_ordinary(each)) < len(each.encode()) for each in members)
    }
    texts = [(weight, text) for _, weight, kind in corpus() for text in kind if not text.isascii()]
    for language in f"{MORE_SCRIPTS} {LITTLE_USED}".split():
        texts += [(0.05, text) for text in excerpts([translations(language)], 30)]
    scripts, rows = sorted({*map(script_of, familiar)}), []
    for weight, text in texts:
        known = Counter(script_of(each) for each in text if each in familiar)
        rare = [each for each in text if not each.isascii() and each not in familiar]
        left = beyond_pairs(text) - sum(
            blocks.get(ord(each) // BLOCK, UNIT * len(each.encode())) for each in rare
        )
        scale = np.sqrt(weight) / len(encoding.encode_ordinary(text))
        rows.append(scale * np.r_[[known[script] for script in scripts], left])
    # A script that the texts do not show is pulled to a token a character.
    system = np.vstack([*rows, 0.02 * np.c_[np.eye(len(scripts)), [0.6 * UNIT] * len(scripts)]])
    # With its bytes' pairs, a familiar character costs a token at most. An accent may also split a word.
    most = [UNIT * (1.2 if script < 0x800 else 0.6) for script in scripts]
    fit = lsq_linear(system[:, :-1], system[:, -1], bounds=(0, most), method="bvls")
    weights = dict(zip(scripts, map(round, fit.x), strict=True))
    by_weight = {"familiar": defaultdict(str), "blocks": defaultdict(list)}
    for character in familiar:
        by_weight["familiar"][weights[script_of(character)]] += character
    for block, weight in blocks.items():
        by_weight["blocks"][weight].append(block)
    parts = (
        f'"{name}": [\n'
        + ",\n".join(json.dumps(row, ensure_ascii=False) for row in sorted(table.items()))
        + "\n]"
        for name, table in by_weight.items()
    )
    estimator.CHARACTERS_FILE.write_text("{" + ",\n".join(parts) + "}\n", encoding="utf-8")


def fit_spelling(encoding: tiktoken.Encoding) -> None:
    """A count that stays below the truth on familiar text, and a little above it on the rest."""
    known = list(corpus())
    prose = next(texts for name, _, texts in known if name == "prose")
    known.append(("capitals", 1, [text.upper() for text in prose]))
    names, rows, targets, importance = [], [], [], []
    for target, kinds in ((0.75, known), (1.05, unfamiliar(prose))):
        for name, weight, texts in kinds:
            for text in texts:
                tokens = len(encoding.encode_ordinary(text))
                pairs = np.frombuffer(estimator.spelling_pairs(text.encode(), 1), np.uint8)
                rows.append(np.bincount(pairs, minlength=PAIRS) / tokens)
                targets.append(target - sum(map(estimator.character_weight, text)) / UNIT / tokens)
                names.append(name)
                importance.append(weight / len(texts) * (1 if target < 1 else -1))
    x, targets, importance, names = map(np.array, (rows, targets, importance, names))
    weights = np.zeros(PAIRS)
    for _ in range(8):  # an error on the harmless side counts for less
        harmful = (x @ weights - targets) * importance > 0
        scale = np.sqrt(abs(importance) * np.where(harmful, 1, 0.1))
        system = np.vstack([scale[:, None] * np.c_[x, targets], 0.03 * np.c_[np.eye(PAIRS), [0.5] * PAIRS]])
        weights = lsq_linear(system[:, :-1], system[:, -1], bounds=(0, 1.8), method="bvls").x
    for name in dict.fromkeys(names):
        print(f"# {name:14}{(x @ weights - targets)[names == name].mean():+.1%} from its target")
    print_table("_SPELLING_WEIGHTS", estimator.SPELLING_CLASSES, np.round(weights * UNIT).astype(np.uint8))


def print_table(name: str, classes: Iterable[str], weights: np.ndarray) -> None:
    print(f"{name} = bytes.fromhex(")
    for label, row in zip(classes, weights.reshape(16, 16), strict=True):
        print(f'    "{row.tobytes().hex(" ")}"  # {label}')
    print(")")


if __name__ == "__main__":
    stages = {"pairs": fit_pairs, "characters": fit_characters, "spelling": fit_spelling}
    if len(sys.argv) != 2 or sys.argv[1] not in stages:
        sys.exit(f"Name one stage: {', '.join(stages)}")
    stages[sys.argv[1]](tiktoken.get_encoding("o200k_base"))
