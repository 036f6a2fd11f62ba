"""Fits the default estimator's weights to `o200k_base`, and prints the tables for `tokens/estimator.py`.

    pip install scipy django && python -m benchmarks.fit_estimator

The text is what is installed (source, READMEs, Django's scripts and translations) and generated tool
output. No recorded agent run is used, so that those can test the result. The weights therefore vary a
little with what is installed: check new ones with `python -m benchmarks.counting`.
"""

from __future__ import annotations

import base64
import json
import random
import re
import sysconfig
import uuid
from collections.abc import Iterable, Iterator
from gettext import GNUTranslations
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import tiktoken
from scipy.optimize import lsq_linear

import tests.shared  # noqa: F401  (finds the vocabulary)
from langchain_context_eng.tokens.estimator import CLASSES, FIRST_LEAD, UNIT, class_pairs

LANGUAGES = "ar bg bn de el es fa fr he hi hy ja ka km ko my pl pt ru ta te th tr uk vi zh_Hans zh_Hant"
PAIRS, LEADS = 256, 256 - FIRST_LEAD
rng = random.Random(0)


def excerpts(texts: Iterable[str], count: int = 300) -> list[str]:
    texts = [text for text in texts if len(text) > 300]
    chosen = rng.choices(texts, weights=[min(len(text), 20_000) for text in texts], k=count)
    return [text[(start := rng.randrange(len(text) - 200)) : start + 2500] for text in chosen]


def files(root: Path, pattern: str) -> list[str]:
    paths = sorted(root.glob(pattern))
    return [path.read_text("utf-8", "ignore") for path in rng.sample(paths, min(300, len(paths)))]


def translations(django: Path, language: str) -> str:
    lines = []
    for path in sorted(django.glob(f"**/locale/{language}/LC_MESSAGES/*.mo")):
        with path.open("rb") as file:
            lines += [text for key, text in GNUTranslations(file)._catalog.items() if key and len(text) > 12]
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
        yield language, weight, excerpts([translations(django, language)], 30)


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


def main() -> None:
    encoding = tiktoken.get_encoding("o200k_base")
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
    print("_PAIR_WEIGHTS = bytes.fromhex(")
    for name, row in zip(CLASSES, weights[:PAIRS].reshape(16, 16), strict=True):
        print(f'    "{row.tobytes().hex(" ")}"  # {name}')
    print(")\n_LEAD_WEIGHTS = bytes(FIRST_LEAD) + bytes.fromhex(")
    for index, row in enumerate(weights[PAIRS:].reshape(-1, 16)):
        print(f'    "{row.tobytes().hex(" ")}"  # {FIRST_LEAD + 16 * index:#x}')
    print(")")


if __name__ == "__main__":
    main()
