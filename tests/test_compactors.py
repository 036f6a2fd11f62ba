"""The compactors and utilities: alone, in a pipe, as nodes, and behind each entry point."""

import asyncio
import copy
import logging
import re
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.graph import START, StateGraph

from langchain_context_eng import (
    AnchoredSummaryScanner,
    CompactionScanner,
    ContextEventCollector,
    ContextState,
    ObservationMaskingScanner,
    SummaryInjectionScanner,
    ToolOutputOffloadScanner,
    UnusableReply,
    anchored_summarize,
    budget_breakdown,
    compact_diffs,
    compact_history,
    create_pre_model_hook,
    estimate_tokens,
    mask_observations,
    pin,
)

from .histories import QUICK, histories
from .promises import Sent, assert_data_stays_data, assert_nothing_lost, read_back
from .support import (
    HANDLE,
    RULE,
    TASK,
    Scripted,
    ask,
    assert_valid,
    build_agent,
    call,
    each_entry,
    history,
    job,
    prose,
    read_file,
    shown,
    thread,
    tokens,
    wire,
)

SECTIONS = ("Session Intent", "Files Modified", "Decisions Made", "Current State", "Next Steps")
SYSTEM = SystemMessage("You are a careful engineer.")


def summarizer():
    """Numbers its summaries in words, since a digit might count as an invented name."""
    model = Scripted()
    model.script = lambda _: "\n".join(f"## {s}\nNoted{' again' * len(model.requests)}." for s in SECTIONS)
    return model


def failing(text):
    raise RuntimeError("rate limited")


def chat(turns, words=60):
    kinds = (HumanMessage, AIMessage)
    return [kinds[n % 2](f"Turn {n}. {prose(words, n)}") for n in range(2 * turns + 1)]


def whole_results(messages):
    return [m.tool_call_id for m in messages if m.type == "tool" and m.text.startswith("# src")]


def rewrites(requests):
    return sum(wire(later[: len(earlier)]) != wire(earlier) for earlier, later in pairwise(requests))


def test_masking_keeps_the_last_results_and_a_way_back():
    messages = history(7)
    result = ObservationMaskingScanner(keep_last_n=2).scan_messages(messages)
    masked = result["rewritten_messages"]
    assert whole_results(masked) == ["c5", "c6"]
    assert re.match(r"\[Tool output masked -- \d+ tokens", masked[2].text)
    assert masked[8] is messages[8]  # a marker would be longer than "OK"
    assert read_back(messages, HANDLE.search(masked[2].text)[0]) == messages[2].text
    assert result["metadata"]["tokens_after"] == tokens(masked) < result["metadata"]["tokens_before"]
    assert ObservationMaskingScanner(keep_last_n=2).scan_messages(masked)["rewritten_messages"] is None


def test_masking_spares_fresh_batches_pins_and_exempt_tools():
    ids = list("abcde")
    batch = AIMessage("", tool_calls=[{"name": "search", "args": {}, "id": id} for id in ids])
    messages = [*history(2), batch, *(ToolMessage(f"# src {prose(200, id)}", tool_call_id=id) for id in ids)]
    messages[4] = pin(messages[4])
    assert whole_results(ObservationMaskingScanner(0).invoke(messages)) == ["c1", *ids]
    assert ObservationMaskingScanner(0, exclude_tools=["read_file"]).invoke(messages) == messages


def test_masking_in_batches_rewrites_the_prefix_rarely():
    messages = history(30)
    scanner = ObservationMaskingScanner(2, clear_at_least=3_000)
    requests = [scanner.invoke(messages[:end]) for end in range(1, len(messages) + 1, 2)]
    assert 1 <= rewrites(requests) <= 3


@pytest.mark.parametrize("messages", [history(40), chat(100), chat(100)[::2]], ids=["tools", "chat", "user"])
def test_compaction_reaches_its_target(messages):
    result = CompactionScanner(0.8, 0.6, 6_000).scan_messages([SYSTEM, *messages])
    compacted = result["rewritten_messages"]
    assert 2_400 < result["metadata"]["tokens_after"] == tokens(compacted) <= 3_600
    assert compacted[:2] == [SYSTEM, messages[0]] and compacted[-3:] == messages[-3:]
    assert CompactionScanner().scan_messages(messages)["rewritten_messages"] is None


def test_compaction_keeps_user_turns_and_names_changed_files():
    messages = history(40)
    compacted = CompactionScanner(model_limit=8_000).invoke(
        [*messages[:5], HumanMessage(RULE), *messages[5:]]
    )
    assert RULE in shown(compacted) and "out/part_3.py" in shown(compacted)


def test_compaction_does_not_fold_on_every_step_under_a_large_prompt():
    messages, scanner = (
        [SystemMessage(prose(8_000)), *history(30, words=30)],
        CompactionScanner(model_limit=10_000),
    )
    requests = [scanner.invoke(messages[:end]) for end in range(2, len(messages) + 1, 2)]
    assert 1 <= rewrites(requests) <= 10


def test_summary_is_injected_once_and_quotes_no_tool_output():
    messages, scanner = [SYSTEM, *history(12)], SummaryInjectionScanner(20)
    assert scanner.invoke(messages[:20]) == messages[:20]
    first, summary, *rest = scanner.invoke(messages)
    assert [first, *rest] == messages and summary.type == "system"
    assert summary.text.startswith("[Conversation summary]") and TASK in summary.text
    assert "read_file" in summary.text and "checksum" not in summary.text
    assert scanner.scan_messages([first, summary, *rest])["rewritten_messages"] is None


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_anchored_summary_pays_once_per_span_and_merges(mode):
    model, messages = summarizer(), history(45)
    chain = AnchoredSummaryScanner(model, model_limit=6_000) | (lambda view: view)
    send = chain.invoke if mode == "sync" else lambda given: asyncio.run(chain.ainvoke(given))
    requests = [send(messages[:end]) for end in range(1, len(messages) + 1, 2) for _ in range(2)]
    assert len(model.requests) == rewrites(requests) >= 3
    prompts = [request[1].text for request in model.requests]
    assert "None yet" in prompts[0] and all("Noted again" in prompt for prompt in prompts[1:])
    said = [step for prompt in prompts for step in re.findall(r"Step (\d+)\.", prompt)]
    assert said == [str(number) for number in range(len(said))]
    assert "## Next Steps" in requests[-1][1].text and max(map(tokens, requests)) <= 4_800


def test_a_failed_summary_is_reported_and_the_digest_stands_in(caplog):
    result = AnchoredSummaryScanner(failing, model_limit=4_000).scan_messages(history(20))
    assert not result["passed"] and "rate limited" in result["error"] and "rate limited" in caplog.text
    assert "out/part_3.py" in shown(result["rewritten_messages"])
    with pytest.raises(UnusableReply):
        AnchoredSummaryScanner(Scripted(), model_limit=4_000, on_error="raise").invoke(history(20))


SCANNERS = {
    "masking": (lambda path: ObservationMaskingScanner(2, clear_at_least=2_000), "Tool output masked"),
    "compaction": (lambda path: CompactionScanner(0.5, 0.25, 8_000), "<context_record>"),
    "offload": (lambda path: ToolOutputOffloadScanner(300, path), "Output saved to"),
    "injection": (lambda path: SummaryInjectionScanner(6), "[Conversation summary]"),
    "anchored": (lambda path: AnchoredSummaryScanner(summarizer(), 2, None, 0.5, 8_000), "## Next Steps"),
}


@each_entry
@pytest.mark.parametrize("kind", SCANNERS)
def test_behind_an_entry_point_the_prefix_is_rarely_rewritten(entry, kind, tmp_path):
    make, sign = SCANNERS[kind]
    model, events = Scripted(script=job(18)), ContextEventCollector()
    agent, _ = build_agent(entry, model, system=SYSTEM.text, scanners=[make(tmp_path)], model_limit=100_000)
    stored = ask(agent, TASK, thread(callbacks=[events]), "async" if entry == "hook" else "sync")
    assert wire(stored[:-1]) == wire(history(18))
    assert sign in shown(model.requests[-1]) and rewrites(model.requests) <= 4
    assert len(events.compactions) <= (14 if kind == "offload" else 4)
    for request in model.requests:
        assert_valid(request)
        assert request[0].text == SYSTEM.text and TASK in shown(request)


def test_chained_nodes_and_the_hook_build_on_each_other(tmp_path):
    nodes = [(kind, make(tmp_path).as_node()) for kind, (make, _) in SCANNERS.items()]
    sent, graph = [], StateGraph(ContextState)
    hook = ("hook", create_pre_model_hook(model_limit=100_000))
    graph.add_sequence([*nodes, hook, ("model", lambda state: sent.extend(state["llm_input_messages"]))])
    messages = history(60)
    assert wire(
        graph.add_edge(START, "masking").compile().invoke({"messages": messages})["messages"]
    ) == wire(messages)
    assert_valid(sent)
    assert all(sign in shown(sent) for sign in ("<context_record>", "Output saved", "[Conversation summary]"))
    assert_nothing_lost(Sent(messages, sent, [], None))


def test_budget_breakdown_adds_up():
    messages = [SYSTEM, *history(3)]
    budget = budget_breakdown(messages, [read_file], model_limit=10_000)
    assert budget.system_tokens == tokens([SYSTEM]) and budget.tool_output_tokens == tokens(messages[3::2])
    parts = budget.system_tokens + budget.history_tokens + budget.tool_def_tokens + budget.tool_output_tokens
    assert budget.tool_def_tokens and parts == 10_000 - budget.available_tokens
    assert budget.utilization == parts / 10_000 and budget_breakdown([]).total_tokens == 0
    assert estimate_tokens("שלום עולם") == 4


def test_mask_observations():
    messages = history(3)
    masked = mask_observations(messages, keep_last_n=1)
    assert masked[2].text.startswith(
        f"[Tool output summarized: {len(messages[2].text)} chars from read_file]"
    )
    assert whole_results(masked) == ["c2"] and mask_observations([]) == []


def test_compact_history_masks_before_it_drops():
    messages = [SYSTEM, *history(20)]
    masked = compact_history(messages, 5_000)
    assert len(masked) == len(messages) and 4_400 < tokens(masked) <= 5_000
    assert whole_results(masked) == whole_results(messages)[-len(whole_results(masked)) :]
    dropped = compact_history(messages, 5_000, "oldest_first")
    assert dropped[:2] == messages[:2] and dropped[3:] == messages[3 - len(dropped) :]
    assert 4_400 < tokens(dropped) <= 5_000
    unchanged = compact_history(messages, 10**6)
    assert unchanged == messages and unchanged is not messages


@pytest.mark.parametrize("strategy", ["tool_results_first", "oldest_first"])
def test_compact_history_fits_or_says_that_it_cannot(strategy, caplog):
    for messages in (history(20), chat(40), history(1, words=5_000)):
        compacted = compact_history([SYSTEM, *messages], 700, strategy)
        assert_valid(compacted)
        assert tokens(compacted) <= 700 and compacted[:2] == [SYSTEM, messages[0]]
    assert not caplog.records
    assert compact_history([SYSTEM, *chat(3)], 1, strategy)[:2] == [SYSTEM, chat(3)[0]]
    assert "cannot reach 1 tokens" in caplog.text


def test_extractive_summary_has_each_section_and_carries_the_last_one_on():
    messages = [
        SYSTEM,
        *history(8),
        AIMessage("I chose Redis. Next I will test."),
        HumanMessage(RULE),
        *chat(3),
    ]
    once = anchored_summarize(messages, keep_last_n=5)
    assert once[:2] == messages[:2] and once[-4:] == messages[-4:]
    assert [message.type for message in once[1:]] == ["human", "ai"] * 3 + ["human"]
    assert once[-5].text.endswith(messages[-5].text)
    twice = anchored_summarize([*once, *chat(6, words=5)[1:]], keep_last_n=2)
    for view in (once, twice):
        (summary,) = (message.text for message in view if "<context_record>" in message.text)
        assert summary.count("<context_record>") == 1
        parts = dict(re.findall(r"## (.+)\n((?:.+\n)+)", summary))
        assert tuple(parts) == SECTIONS and "out/part_7.py" in parts["Files Modified"]
        assert "I chose Redis." in parts["Decisions Made"] and "I will test" in parts["Next Steps"]
    assert RULE in once[-5].text
    assert "## Redis\n- I chose Redis." in shown(anchored_summarize(messages, sections=["Redis"]))
    assert anchored_summarize(messages[:4]) == messages[:4]


def test_summary_by_a_function_or_a_model_or_neither(caplog):
    messages = history(8)
    assert "It went well." in anchored_summarize(messages, summary_fn=lambda text: "It went well.")[1].text
    assert "Noted again." in anchored_summarize(messages, summary_fn=summarizer())[1].text
    assert anchored_summarize(messages, summary_fn=failing)[1].text == anchored_summarize(messages)[1].text
    assert [record.levelno for record in caplog.records] == [logging.WARNING]
    with pytest.raises(RuntimeError):
        anchored_summarize(messages, summary_fn=failing, on_error="raise")


def iteration(number):
    return (
        f"## Iteration {number}\nScore: 0.{number}\n```diff\n"
        "--- a/agent.py\n+++ b/agent.py\n@@ -1,3 +1,3 @@\n--- a comment\n+++ b counter\n ```\n-old\n+new\n"
        "--- /dev/null\n+++ b/tools.py\n@@ -0,0 +1 @@\n+x = 1\n```\n"
    )


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_compact_diffs(ending):
    code = "```python\nx = 1\n```\n"
    text = code + "".join(map(iteration, (7, 8, 9)))
    lines = "".join(
        f"## Iteration {n}\nScore: 0.{n}\niter {n}: +3/-2 lines in agent.py, tools.py\n" for n in (7, 8)
    )
    assert compact_diffs(text.replace("\n", ending), 1) == (code + lines + iteration(9)).replace("\n", ending)
    assert compact_diffs(text) == text


def test_diffs_without_headings_are_numbered_on():
    block = "```diff\n+a\n```\n"
    assert compact_diffs(compact_diffs(block * 2, 1) + block, 1).startswith("iter 1: +1/-0 lines\niter 2: ")


PIECES = [
    "```diff",
    "```",
    "````",
    "~~~patch",
    "~~~",
    " ```",
    "--- a/x",
    "+++ b/x",
    "@@ -1,2 +1 @@",
    "+",
    "-",
]


@settings(QUICK, max_examples=300)
@given(
    st.lists(st.sampled_from([*PIECES, "iter 3", "diff --git ", "\r"]) | st.text(max_size=6)),
    st.integers(0, 2),
)
def test_any_text_goes_through_compact_diffs(lines, keep):
    text = "\n".join(lines)
    compacted = compact_diffs(text, keep)
    assert compact_diffs(compacted, keep) == compacted and compact_diffs(text, len(text)) == text
    assert all(line in text or line.lstrip().startswith("iter ") for line in compacted.split("\n"))


@pytest.mark.parametrize(
    ("argument", "attempt"),
    [
        ("keep_last_n", lambda: ObservationMaskingScanner(-1)),
        ("exclude_tools", lambda: ObservationMaskingScanner(exclude_tools="search")),
        ("target_utilization", lambda: CompactionScanner(0.5, 0.6)),
        ("every_n_messages", lambda: SummaryInjectionScanner(0)),
        ("scratch_dir", lambda: ToolOutputOffloadScanner(scratch_dir=3)),
        ("store", lambda: ToolOutputOffloadScanner(store={})),
        ("model", lambda: AnchoredSummaryScanner(None)),
        ("sections", lambda: anchored_summarize([], sections=[])),
        ("strategy", lambda: compact_history([], 10, "newest_first")),
        ("model_limit", lambda: budget_breakdown([], model_limit=0)),
        ("context_markdown", lambda: compact_diffs(b"")),
    ],
)
def test_bad_options_are_named(argument, attempt):
    with pytest.raises((TypeError, ValueError), match=f"^{argument}"):
        attempt()


@settings(QUICK, max_examples=15)
@given(histories(most=18))
def test_each_compactor_alone_keeps_the_promises(tmp_path_factory, messages):
    """Valid, nothing lost, seen before hidden, failures reported, and data kept as data."""
    messages = [*messages, call("read_file", "last"), ToolMessage(prose(150), tool_call_id="last")]
    before, folder = copy.deepcopy(messages), tmp_path_factory.mktemp("offloads")
    failed = AnchoredSummaryScanner(failing, 2, model_limit=3_000).scan_messages(messages)
    if "<context_record>" in shown(failed["rewritten_messages"] or []):
        assert failed["error"] and not failed["passed"]
    scanners = [
        ObservationMaskingScanner(0, "raise"),
        CompactionScanner(model_limit=3_000, on_error="raise"),
        ToolOutputOffloadScanner(300, folder, "raise"),
        SummaryInjectionScanner(5, "raise"),
        AnchoredSummaryScanner(summarizer(), 2, model_limit=3_000),
    ]
    requests = [
        *(scanner.invoke(messages) for scanner in scanners),
        failed["rewritten_messages"] or messages,
        mask_observations(messages, 0),
        compact_history(messages, 2_000),
        compact_history(messages, 2_000, "oldest_first"),
        anchored_summarize(messages, 0),
    ]
    assert messages == before
    for request in requests:
        sent = Sent(messages, request, [], None)
        assert_valid(request)
        assert_nothing_lost(sent)
        assert_data_stays_data(sent)
        assert messages[-1].text in [message.text for message in request[-2:]]
