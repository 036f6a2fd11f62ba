"""The manual's Python blocks run, and its links lead somewhere."""

import re
import sys
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from urllib.parse import unquote, urlsplit

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from markdown_it import MarkdownIt

from langchain_context_eng import ContextPipeline, recall_context

from .support import call, tokens

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def parsed(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def run_blocks(page, monkeypatch):
    """In one module, since dataclasses and state schemas look up the module that defines them."""
    module = ModuleType("manual_page")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    for block in parsed(page):
        words = block.info.split()
        if block.type == "fence" and words[:1] == ["python"]:
            # Padded, so that a traceback gives the line of the page.
            source = "\n" * (block.map[0] + 1) + block.content
            if "no-run" not in words:
                exec(compile(source, str(page), "exec"), vars(module))


def anchors(page):
    """As GitHub names them."""
    tokens, names = parsed(page), []
    for opening, heading in pairwise(tokens):
        if opening.type == "heading_open":
            text = "".join(child.content for child in heading.children)
            names.append(re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-"))
    return {f"{name}-{n}" if (n := names[:place].count(name)) else name for place, name in enumerate(names)}


def broken_links(page):
    broken = []
    for child in (child for token in parsed(page) for child in token.children or ()):
        link = child.attrGet("href") or child.attrGet("src")
        if link and not (url := urlsplit(link)).scheme:
            target = page.parent / unquote(url.path) if url.path else page
            names_a_heading = url.fragment and target.suffix == ".md"
            if not target.exists() or (names_a_heading and unquote(url.fragment) not in anchors(target)):
                broken.append(link)
    return broken


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for key in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.delenv(key, raising=False)
    run_blocks(page, monkeypatch)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    assert broken_links(page) == []


def test_the_readme_shows_a_real_view():
    def step(name, result, **args):
        made = call(name, f"c{len(history)}", **args)
        return [made, ToolMessage(result, tool_call_id=made.tool_calls[0]["id"])]

    def log(seed):
        return "".join(f"02:{n % 60:02}:00 INFO handled a batch of {n * seed} requests\n" for n in range(150))

    history = [HumanMessage("Reset staging. Never touch production.")]
    history += step("bash", f"Dropped 14 tables.\n{log(5)}", command="make reset-staging")
    history += [AIMessage("Staging is reset."), HumanMessage("Now find why checkout is slow.")]
    for seed, name in enumerate(["api", "db", "cache"], 1):
        history += step("read_file", log(seed), path=f"{name}.log")
    lines = []
    for message in ContextPipeline(4_000, tools=[recall_context]).invoke(history):
        calls = getattr(message, "tool_calls", ())
        made = [f'{each["name"]}({key}="{value}")' for each in calls for key, value in each["args"].items()]
        role = {"human": "user", "ai": "assistant"}.get(message.type, message.type)
        lines.append(f"{role} {message.text}{''.join(made)}")
    (printed,) = (block.content for block in parsed(ROOT / "README.md") if block.info == "text")
    pattern = ".*".join(re.escape(" ".join(part.split())) for part in printed.split("…"))
    sent = " ".join(" ".join(lines).split())
    assert re.fullmatch(pattern, sent), re.sub(
        r"(02:\S+ INFO handled a batch of \d+ requests ?)+", "… ", sent
    )
    assert round(tokens(history), -3) == 9_000


def test_a_faulty_page_is_caught(tmp_path, monkeypatch):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `top`\n\n[a](#the-top) [b](page.md#end) ![c](gone.png) [d](https://example.com)\n\n"
        "```python\nn = 0\n```\n\n```python no-run\nn = 1\n```\n\n```python\n1 / n\n```\n"
    )
    assert broken_links(page) == ["page.md#end", "gone.png"]
    with pytest.raises(ZeroDivisionError) as error:
        run_blocks(page, monkeypatch)
    assert error.traceback[-1].lineno + 1 == 14
