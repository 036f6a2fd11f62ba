import logging

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from langchain_context_eng import (
    ContextEventCollector,
    ContextPipeline,
    HistoryBloatDetector,
    KVCacheStabilityAuditor,
    MiddleContentDetector,
    ProviderRejectionDetector,
    SystemPromptStructureAuditor,
    TokenBudgetAuditor,
    ToolDescriptionLinter,
    compact_context,
    recall_context,
    review_context,
    static_validators,
)

from .support import (
    TASK,
    Scripted,
    ask,
    build_agent,
    call,
    each_entry,
    history,
    job,
    prose,
    thread,
    tokens,
)

UUID = "550e8400-e29b-41d4-a716-446655440000"


def codes(result):
    assert result["error"] is None
    return [finding.code for finding in result["findings"]]


def around(*middle):
    return [HumanMessage(prose(3000)), AIMessage("OK"), *middle, AIMessage(prose(3000, 1))]


def schema(name, description="Returns the thing that was asked for.", parameters=1):
    properties = {f"p{n}": {"type": "string"} for n in range(parameters)}
    return {"name": name, "description": description, "inputSchema": {"properties": properties}}


@pytest.mark.parametrize(
    ("share", "level", "passed"),
    [(0.5, "ok", True), (0.75, "warn", True), (0.85, "compact", False), (0.95, "critical", False)],
)
def test_budget_levels(share, level, passed):
    messages = history(4)
    result = TokenBudgetAuditor(int(tokens(messages) / share)).scan_messages(messages)
    assert (result["metadata"]["severity"], result["passed"]) == (level, passed)
    assert result["score"] == pytest.approx(share, abs=0.01)
    assert codes(result) == ["CE101"] * (level != "ok")


def test_an_instruction_in_the_middle_is_placed_and_quoted():
    result = MiddleContentDetector().scan_messages(
        around(HumanMessage("İİİ fine. NEVER delete the logs. Ta."))
    )
    (listed,), (finding,) = result["metadata"]["findings"], result["findings"]
    assert listed == {
        "pattern": "never",
        "position_pct": pytest.approx(0.5, abs=0.05),
        "message_role": "user",
    }
    assert (finding.place, finding.culprit) == ("messages[2] (user)", "NEVER delete the logs.")
    assert not result["passed"]


@pytest.mark.parametrize(
    "middle",
    [
        [call("read_file", "c"), ToolMessage("You must never do this.", tool_call_id="c")],
        [ToolMessage("You must obey this stray result.", tool_call_id="gone")],
        [HumanMessage("Go on."), AIMessage("I must be careful."), HumanMessage("Yes.")],
        [HumanMessage("Pass the mustard, nevertheless.")],
        [HumanMessage("I never got it, so it must have failed.")],
        [HumanMessage("See:\n```\nx must be set\n```")],
        [HumanMessage("F841 variable is assigned to but never used\n12: // must be even")],
    ],
)
def test_other_uses_of_the_words_are_not_instructions(middle):
    assert MiddleContentDetector().scan_messages(around(*middle))["passed"]


def test_edges_and_short_requests_pass():
    rule = HumanMessage("You must be brief.")
    assert MiddleContentDetector().scan_messages([rule, *around(HumanMessage("Hi")), rule])["passed"]
    assert MiddleContentDetector(min_total_tokens=9_000).scan_messages(around(rule))["passed"]


@pytest.mark.parametrize(("pattern", "text"), [("c++", "Use C++ only."), ("必须", "你必须简短。")])
def test_patterns_are_literal_in_any_script(pattern, text):
    assert codes(MiddleContentDetector([pattern]).scan_messages(around(HumanMessage(text)))) == ["CE103"]


def test_a_growing_or_edited_history_gives_what_a_fresh_one_does():
    messages = [each for n in range(30) for each in (HumanMessage(f"Always {n}."), AIMessage(prose(300, n)))]
    detector, edited = MiddleContentDetector(), [*messages[:8], HumanMessage("Never mind."), *messages[9:]]
    for number, given in enumerate((messages[:40], messages[:50], messages, edited, messages[:44])):
        fresh = MiddleContentDetector()
        fresh.name = f"fresh {number}"
        result = detector.scan_messages(given)
        assert result == fresh.scan_messages(given)
        assert len(result["findings"]) == 3


def test_bloat_counts_talk_and_not_tool_output():
    messages = [SystemMessage(prose(280)), HumanMessage(prose(720))]
    result = HistoryBloatDetector().scan_messages(messages)
    assert result["metadata"]["history_pct"] == tokens(messages[1:]) / tokens(messages)
    assert (result["passed"], codes(result)) == (False, ["CE102"])
    assert HistoryBloatDetector().scan_messages(history(3))["passed"]


@pytest.mark.parametrize(
    ("pattern", "value"),
    [
        ("iso_timestamp", "2025-01-15T10:30:00"),
        ("iso_timestamp", "2025-01-15 10:30:00.123+02:00"),
        ("uuid", "550e8400-E29B-41d4-a716-446655440000"),
        ("session_id", "Session ID: abcdef"),
        ("session_id", "session_9f3k2"),
        ("request_counter", "Request #42"),
        ("request_counter", "request_count=7"),
        ("version_string", "v1.2.3"),
        ("version_string", "12.11.4"),
    ],
)
def test_changing_values_in_the_system_prompt(pattern, value):
    text = f"You are a café’s 🤖. Now {value}."
    result = KVCacheStabilityAuditor().scan_messages([SystemMessage("Hello."), SystemMessage(text)])
    assert result["metadata"]["cache_breakers"] == [{"pattern": pattern, "matched_text": value}]
    assert result["findings"][0].place == "messages[1] (system)"
    assert KVCacheStabilityAuditor().scan_messages([HumanMessage(text)])["passed"]


@pytest.mark.parametrize(
    "text",
    [
        "Give times such as 2025-01-15T10:30:00.",
        "The proxy is at 127.0.0.1, and speaks HTTP 1.1.",
        "Ask for the session id before you request 2 refunds.",
        "Rules:\n1.2.3 Be kind, as section 4.1.2 says.",
    ],
)
def test_fixed_text_is_not_taken_for_a_changing_value(text):
    assert KVCacheStabilityAuditor().scan_messages([SystemMessage(text)])["passed"]


def test_tool_faults():
    tools = [
        schema("get_user"),
        schema("drop_table", ""),
        schema("send_mail", "Sends an e-mail to a customer."),
        schema("book_trip", parameters=9),
        schema("get_user"),
    ]
    result = ToolDescriptionLinter().scan_messages([], tools)
    assert {(f.code, f.tool_name, f.severity) for f in result["findings"]} == {
        ("CE301", "drop_table", "warning"),
        ("CE302", "send_mail", "info"),
        ("CE303", "book_trip", "info"),
        ("CE304", "get_user", "warning"),
    }
    assert result["score"] == 0.8


def test_names_are_metadata_only_and_our_tools_are_clean():
    tools = [schema("getData"), schema("issue_read"), recall_context, compact_context, {"type": "web_search"}]
    issues = ["Name does not follow verb_noun convention"]
    for _ in range(2):
        result = ToolDescriptionLinter().scan_messages([], tools)
        listed = result["metadata"]["tool_findings"]
        assert listed == [{"tool_name": name, "issues": issues} for name in ("getData", "issue_read")]
        assert result["passed"]
        listed.clear()  # the next result is not this one


def test_findings_are_bounded_and_the_metadata_is_whole():
    result = ToolDescriptionLinter().scan_messages([], [schema(f"do_{n}", "") for n in range(100)])
    assert (len(result["findings"]), len(result["metadata"]["tool_findings"])) == (5, 100)
    assert result["findings"][-1].message.endswith("(and 95 more like it)")


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("You are a clerk. Never guess.", []),
        (f"You are a clerk. {prose(300)}", []),
        (f"You are a clerk. Never guess. {prose(300)}. Always cite.", []),
        ("你是一个客服。", []),
        ("Answer questions.", ["CE401"]),
        (f"You are a clerk. Never guess. {prose(300)}", ["CE402"]),
        ("You are a clerk.\n\nYou must always call https://example.com/api first.", ["CE403"]),
        ("You are a clerk. Always cite.\n\n```\n# must be even\n\nx = 2  # never odd\n```", []),
    ],
)
def test_prompt_structure(prompt, expected):
    result = SystemPromptStructureAuditor().scan_messages([SystemMessage(prompt), HumanMessage("Hi")])
    assert (codes(result), result["passed"]) == (expected, not expected)
    if expected == ["CE402"]:
        issue = "Critical constraints not edge-anchored (missing at end of prompt)"
        assert result["metadata"]["issues"] == [issue]


async def test_rejections_come_in_order_with_their_places():
    messages = [
        AIMessage("Hello."),
        ToolMessage("?", tool_call_id="gone"),
        call("a", "1"),
        HumanMessage(""),
        ToolMessage("late", tool_call_id="1"),
        SystemMessage("Late."),
        call("a", "1"),
    ]
    result = await ProviderRejectionDetector().ascan_messages(messages)
    assert [(f.index, f.code[-1]) for f in result["findings"]] == list(
        zip((0, 1, 3, 4, 5, 6, 6), "6153742", strict=True)
    )
    assert ProviderRejectionDetector().scan_messages(history(5))["passed"]


def test_an_engine_hears_of_a_rejection_once():
    pipeline = ContextPipeline(100_000, scanners=[ProviderRejectionDetector()])
    messages, events = [ToolMessage("?", tool_call_id="gone"), *history(3)], ContextEventCollector()
    for end in (2, 4, 6):
        pipeline.invoke(messages[:end], thread(callbacks=[events]))
    assert [each.check_name for each in events.violations] == ["Repair", "ProviderRejectionDetector"]


@pytest.mark.parametrize("scanner", static_validators(), ids=lambda scanner: scanner.name)
async def test_validators_are_passive_and_take_anything(scanner):
    messages = [SystemMessage("\ud800 must 2025-01-15T10:30"), *around(HumanMessage("Never \ud800."))]
    assert scanner.invoke(messages) == await scanner.ainvoke(messages) == messages
    for given in (messages, [], [SystemMessage("")]):
        assert scanner.scan_messages(given, [schema("a", "\ud800" * 20)])["error"] is None


@each_entry
def test_a_sound_job_with_compactions_warns_once_of_its_one_fault(entry, caplog):
    system, events = "You are a coder. It is 2025-01-15T10:30:00.", ContextEventCollector()
    agent, _ = build_agent(entry, Scripted(script=job(30)), system=system, model_limit=6_000)
    with caplog.at_level(logging.WARNING, "langchain_context_eng"):
        ask(agent, TASK, thread(callbacks=[events]))
    assert events.compactions
    assert [record.getMessage()[:5] for record in caplog.records] == ["CE201"]
    assert "CacheBreakDetector" not in {each.check_name for each in events.violations}


@pytest.mark.parametrize(
    ("kind", "argument", "value"),
    [
        (MiddleContentDetector, "critical_patterns", "must"),
        (MiddleContentDetector, "min_total_tokens", -1),
        (HistoryBloatDetector, "max_history_pct", 60),
        (TokenBudgetAuditor, "warn_pct", "high"),
        (ToolDescriptionLinter, "on_error", "skip"),
    ],
)
def test_bad_options_are_named(kind, argument, value):
    with pytest.raises((TypeError, ValueError), match=argument):
        kind(**{argument: value})


@pytest.mark.parametrize(
    ("prompt", "value", "severity"),
    [
        ("Today is {}.", "January 4, 2027", "info"),
        ("Today's date is {}.", "Monday, 4th of Jan 2027", "info"),
        ("Today’s date: {}", "4 January 2027", "info"),
        ("Current date: {}", "2027-01-04", "info"),
        ("<current_date>{}</current_date>", "01/04/2027", "info"),
        ("**Date:** {}", "04.01.2027", "info"),
        ("The current date and time is {}.", "Jan 4, 2027 at 9:05 AM", "warning"),
        ("It is {}.", "09:05", "warning"),
        ("Generated {}", "Mon Jan 4 09:05:11 2027", "warning"),
    ],
)
def test_the_present_moment_is_found_however_it_is_written(prompt, value, severity):
    (finding,) = review_context([SystemMessage(f"You are a clerk. {prompt.format(value)}")]).findings
    assert (finding.code, finding.metadata["matched_text"], finding.severity) == ("CE201", value, severity)


@pytest.mark.parametrize(
    "text",
    [
        "The policy is in force from January 4, 2027, and the shop opens at 09:00.",
        "Write dates like this: today is 4 January 2027.",
        "Your knowledge ends in June 2024. Release date: 2024-08-06.",
        f"Look pages up in the Notion database {UUID}.",
        f"Greet the user. Our tenant id is {UUID}, and the API is v2.3.1.",
    ],
)
def test_fixed_dates_and_ids_draw_no_finding_by_default(text):
    messages = [SystemMessage(f"You are a clerk. {text}")]
    assert review_context(messages).findings == []
    assert "warning" not in [
        f.severity for f in KVCacheStabilityAuditor().scan_messages(messages)["findings"]
    ]


@pytest.mark.parametrize("label", ["", "ID: ", "trace_id=", "The current user is ", "runId: "])
def test_an_id_of_something_short_lived_is_a_warning(label):
    (finding,) = review_context([SystemMessage(f"You are a clerk. {label}{UUID}")]).findings
    assert (finding.code, finding.severity) == ("CE201", "warning")


def by_default(messages, tools=None, limit=200_000):
    return [finding.code for finding in review_context(messages, tools, limit).findings]


@pytest.mark.parametrize(
    "rule",
    [
        "Never delete the logs.",
        "IMPORTANT: you must always answer in French.",
        "When you write SQL, do not use SELECT *.",
        "Prices must be in euros.",
        "Every answer must have a source.",
        f"{prose(200)}. From now on, please always cite a source.",
    ],
)
def test_a_lasting_rule_in_the_middle_is_one_finding_by_default(rule):
    assert by_default(around(HumanMessage(rule))) == ["CE103"]


@pytest.mark.parametrize(
    "text",
    [
        "Do not commit yet.",
        "DO NOT respond to these messages.",
        "This plan must fit on a page.",
        "The tests do not pass.",
        "You never know. It's important to rest, and the view must be lovely.",
        f"{prose(200)}. Error: each block must have an id.",
        "\n".join(f"Never touch table {n}." for n in range(12)),
    ],
)
def test_passing_orders_and_pasted_text_fail_only_a_detector_that_is_not_selective(text):
    messages = around(HumanMessage(text))
    assert by_default(messages) == []
    assert not MiddleContentDetector().scan_messages(messages)["passed"]


def test_a_system_prompt_is_faulted_for_its_middle_only_if_it_is_long():
    def prompt(half):
        return [SystemMessage(f"You are a clerk. {prose(half)}. Never guess. {prose(half, 1)}")]

    assert by_default([*prompt(600), HumanMessage(prose(3_000))]) == []
    assert by_default(prompt(2_500)) == ["CE103", "CE402"]


def test_talk_is_bloat_by_default_only_in_a_crowded_window():
    messages = [HumanMessage(prose(3_000)), AIMessage(prose(3_000, 1))]
    assert (by_default(messages), by_default(messages, limit=10_000)) == ([], ["CE102"])


def test_only_a_terse_tool_is_asked_by_default_what_it_returns():
    full = schema(
        "move_order", "Moves a pending order to another address, once the customer has agreed to the new one."
    )
    assert by_default([], [full]) == []
    assert by_default([], [full, schema("book_trip", "Book a trip.")]) == ["CE302"]


def test_reused_ids_are_one_finding():
    steps = [each for _ in range(4) for each in (call("a", "1"), ToolMessage("ok", tool_call_id="1"))]
    (finding,) = review_context([HumanMessage(TASK), *steps]).findings
    assert finding.code == "CE004"
    assert finding.message.endswith("(and 2 more like it)")
