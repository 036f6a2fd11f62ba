"""Writes docs/reference.md from the public names' signatures and docstrings: python -m scripts.reference"""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Any

import griffe
from langchain_core.tools import BaseTool

import langchain_context_eng as package

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "reference.md"
OPENING = (
    "# Reference\n\nEvery name that `langchain_context_eng` exports, built from the docstrings by "
    "`python -m scripts.reference`. What several classes inherit is described at the first."
)
SECTIONS = {
    "Entry points and settings": ("integrations", "engine", "compaction", "providers", "errors", "messages"),
    "Memory": ("memory", "history"),
    "Compactors": ("scanners",),
    "Checks": ("scanning", "validators"),
    "Counting": ("tokens",),
    "Workflows": ("workflows",),
    "Saved conversations": ("review",),
}
"""Each with the packages that define its names."""
# Members that the package's own parts call on each other: those that take its inner types, and a few more.
INNER_TYPES = re.compile(r"\b(?:Request|View|Routine|Log|Entry|ModelCall)\b")
INNER_MEMBERS = {"is_custom", "may_redact", "objects_to", "plus", "refit", "settings"}
LONGEST_DEFAULT = 30


@cache
def source() -> griffe.Module:
    """Read statically, since the docstrings of attributes do not exist at run time."""
    return griffe.load(
        package.__name__, search_paths=[ROOT], allow_inspection=False, docstring_parser="google"
    )


def definition(name: str) -> griffe.Object:
    """Of a second name for a class, the class."""
    value = getattr(package, name)
    if inspect.isclass(value):
        return source().modules_collection[f"{value.__module__}.{value.__name__}"]
    return source()[name].final_target


def description(name: str) -> str:
    """A tool's is the one that the model reads."""
    value = getattr(package, name)
    return value.description if isinstance(value, BaseTool) else prose(definition(name))


def prose(member: Any) -> str:
    """Its docstring, as one paragraph and then a line for each argument."""
    sentences, arguments = [], []
    for section in member.docstring.parsed if member.docstring else ():
        if isinstance(section.value, str):
            sentences.append(section.value)
        elif section.kind is griffe.DocstringSectionKind.returns:
            sentences += ["Returns:", *(each.description for each in section.value)]
        elif section.kind is griffe.DocstringSectionKind.raises:
            sentences += (f"Raises `{each.annotation}`: {each.description}" for each in section.value)
        else:
            arguments += (f"- `{each.name}`: {each.description}" for each in section.value)
    return "\n".join(" ".join(line.split()) for line in [" ".join(sentences), *arguments])


class Elided:
    """A default that is too long to show, or that is made afresh each time."""

    def __repr__(self) -> str:
        return "..."


def shown(default: Any) -> Any:
    if isinstance(default, Enum):
        return default.value
    plain = isinstance(default, str | int | float | tuple | None) and len(repr(default)) <= LONGEST_DEFAULT
    return default if plain or default is inspect.Parameter.empty else Elided()


def signature(function: Any) -> str:
    """Without types, which an editor shows."""
    parameters = [
        each.replace(annotation=each.empty, default=shown(each.default))
        for each in inspect.signature(function).parameters.values()
        if each.name not in ("self", "cls") and not each.name.startswith("_")
    ]
    return str(inspect.Signature(parameters))


def usage(name: str) -> str:
    value, defined = getattr(package, name), definition(name)
    if isinstance(value, BaseTool):
        return f"({', '.join(value.args)})"
    if not inspect.isclass(value):
        return signature(value) if callable(value) else ""
    if issubclass(value, dict):
        return f"({', '.join(defined.members)})"
    if issubclass(value, tuple):
        return signature(value)
    return signature(value.__init__) if "__init__" in defined.all_members else ""


def members(name: str, told: set[str]) -> Iterator[Any]:
    """Those with a docstring that the page has not `told` yet, but for any of a base with its own entry."""
    defined, public = definition(name), {definition(each).path for each in package.__all__}
    for kind in [defined, *(base for base in defined.mro() if base.path not in public)]:
        for member in kind.members.values():
            if member.is_alias or not member.docstring or member.path in told:
                continue
            inner = member.is_function and INNER_TYPES.search(str(member.signature()))
            overridden = defined.all_members[member.name].docstring is not member.docstring
            hidden = member.name.startswith("_") and member.name != "__init__"
            if not (inner or overridden or hidden or member.name in INNER_MEMBERS):
                told.add(member.path)
                yield member


def entry(name: str, told: set[str]) -> str:
    value = getattr(package, name)
    tool = "A tool. " if isinstance(value, BaseTool) else ""
    paragraph, items = f"**`{name}{usage(name)}`** {tool}{description(name)}", []
    for member in members(name, told) if inspect.isclass(value) else ():
        if member.name == "__init__":
            paragraph += f" {prose(member)}"
        else:
            call = signature(getattr(value, member.name)) if member.is_function else ""
            items.append(f"- `{member.name}{call}`: {prose(member)}".replace("\n", "\n  "))
    return "\n".join([paragraph, *items])


def page() -> str:
    by_package: dict[str, list[str]] = {name: [] for names in SECTIONS.values() for name in names}
    for name in package.__all__:
        by_package[definition(name).path.split(".")[1]].append(name)
    blocks, told = [OPENING], set[str]()
    for title, packages in SECTIONS.items():
        blocks += [f"## {title}", *(entry(name, told) for each in packages for name in by_package[each])]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
