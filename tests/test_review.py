import json
import re
from pathlib import Path

import pytest
from langchain_core.messages import HumanMessage, SystemMessage, ToolMessage
from markdown_it import MarkdownIt

from langchain_context_eng import (
    FINDING_CODES,
    ContextReport,
    Finding,
    areview_context,
    load_tools,
    review_context,
)

from .shared import RUNS, SHARED, load_run, needs_shared
from .support import history, read_file, tokens

MARKUP = "``` <img src=x> [a](http://a.example) **b** | $c$ \x1b[2J\n# d"


async def test_a_sound_history_has_no_findings():
    messages = [SystemMessage("You are a coder."), *history(3)]
    report = review_context(messages, [read_file], model_limit=128_000)
    assert (report.findings, report.has_critical, report.has_warnings) == ([], False, False)
    assert report.budget.tool_output_tokens == tokens([m for m in messages if m.type == "tool"])
    assert len(report.results) == 7
    assert "No findings." in report._repr_markdown_()
    assert await areview_context(messages, [read_file], 128_000) == report


def test_findings_come_gravest_first_and_are_the_callers_own():
    messages = [
        SystemMessage("It is 2025-01-15T10:30."),
        *history(3),
        ToolMessage("?", tool_call_id="call_7"),
    ]
    for _ in range(2):
        report = review_context(messages)
        assert [finding.code for finding in report.findings] == ["CE001", "CE201", "CE401"]
        report.findings[1].code = "changed"
    assert report.has_critical
    assert report.has_warnings
    assert "**CE001 Result without a call** at `messages[8] (tool)`" in report.render_markdown()
    assert json.loads(json.dumps(report.to_dict()))["findings"][0]["index"] == 8


def test_conversation_text_stays_text_in_markdown():
    messages = [SystemMessage(MARKUP), HumanMessage("Hi"), ToolMessage("?", tool_call_id=MARKUP)]
    reviewed = review_context(messages, [{"name": MARKUP}])
    for report in (reviewed, ContextReport([Finding(MARKUP, "info", MARKUP, MARKUP, code=MARKUP)])):
        html = MarkdownIt().render(report.render_markdown())
        assert "img" in html
        assert not re.search(r"img|example|\$|\x1b", re.sub("<code>.*?</code>", "", html))
        assert "\x1b" not in html


@pytest.mark.parametrize(
    "options", [{"model_limit": 0}, {"include_semantic": "yes"}, {"tools": "read"}, {"counter": 4}]
)
def test_bad_options_are_named(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        review_context("Hi", **options)


def test_every_code_is_documented():
    page = (Path(__file__).parents[1] / "docs" / "checks.md").read_text(encoding="utf-8")
    assert dict(re.findall(r"^\| (CE\d+) \| (.+?) \|", page, re.M)) == {
        code: rule.title for code, rule in FINDING_CODES.items()
    }


@needs_shared
def test_recorded_runs_draw_few_findings_and_no_false_warnings():
    tools = load_tools(SHARED / "transcripts" / "github-mcp-tools.json")
    assert sum(len(review_context(*load_run(path)).findings) for path in RUNS) < len(RUNS)
    for path in RUNS:
        messages, own_tools = load_run(path)
        findings = review_context(messages, own_tools or tools, 1_000_000).findings
        assert len(findings) <= 12, path.name
        warned = {finding.code for finding in findings if finding.severity == "warning"}
        assert warned == ({"CE201"} if "airline" in path.name else set()), path.name  # its prompt has a time
