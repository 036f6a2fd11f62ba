import json
import subprocess
import sys
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    ModelCallLimitMiddleware,
    SummarizationMiddleware,
    wrap_model_call,
)
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage, messages_to_dict
from langchain_openai import ChatOpenAI

from langchain_context_eng import ContextMiddleware, Conversation, Prices, replay
from langchain_context_eng.review.demo.job import CAUSE, TASK, TOOLS
from langchain_context_eng.review.demo.script import scripted_model

from .shared import SHARED, needs_shared


def words(text):
    return len(text.split())


def calling(*ids, **args):
    return AIMessage("", tool_calls=[{"id": each, "name": "run", "args": args} for each in ids])


def editing(edit):
    return wrap_model_call(
        lambda request, handler: handler(request.override(messages=edit(request.messages)))
    )


def score(messages, policy=(), model_limit=100_000, **options):
    (result,) = replay([messages], {"policy": policy}, model_limit=model_limit, counter=words, **options)
    return result.total


def requests_of(messages):
    seen = []
    result = score(messages, editing(lambda sent: seen.append(sent) or sent))
    assert not result.faults
    return [[(m.type, m.text) for m in sent] for sent in seen]


# The third call quotes a path that only the first result holds.
JOB = [
    HumanMessage("Fix the bug."),
    calling("a"),
    ToolMessage("It is in src/app.py " + "noise " * 96, tool_call_id="a"),
    calling("b"),
    ToolMessage("ok", tool_call_id="b"),
    calling("c", path="src/app.py", new="never_seen.py"),
    ToolMessage("ok", tool_call_id="c"),
    AIMessage("Done."),
]


def chat(length):
    return [HumanMessage("word " * length), AIMessage("Yes."), HumanMessage("More."), AIMessage("No.")]


def test_the_bill_reads_the_cached_prefix_and_writes_the_rest():
    result = score(chat(1995), prices=Prices(cache_read=0.5, cache_write=2))
    # Each message has 4 tokens of framing, and the empty tool list is 1.
    assert (result.requests, result.tokens_sent) == (2, 2000 + 2010)
    assert result.bill == 2000 * 2 + 2000 * 0.5 + 10 * 2


def test_a_short_prefix_is_not_cached():
    assert score(chat(95), prices=Prices()).bill == 100 + 110


def test_changing_the_front_forfeits_the_cache():
    result = score(chat(1995), editing(lambda sent: [HumanMessage(str(len(sent))), *sent]), prices=Prices())
    assert result.bill == result.tokens_sent * 1.25


def test_hiding_what_a_later_call_quotes_costs_a_look_up():
    clear = ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=1, keep=1)])
    result = score(JOB, clear, prices=Prices(cache_read=0))
    assert (result.look_ups, result.look_ups_pct, result.faults) == (1, 25, {})
    assert (
        result.bill == result.tokens_sent + 28 + 60 * 5 + 100
    )  # the third request again, the call, the result
    assert score(JOB).look_ups == 0


def test_arguments_cut_in_place_are_seen_to_be_gone():
    def cut_old_calls(sent):
        for message in sent[:-2]:
            for call in getattr(message, "tool_calls", ()):
                call["args"].clear()
        return sent

    job = [JOB[0], calling("a", path="src/app.py"), ToolMessage("ok", tool_call_id="a"), *JOB[3:]]
    assert score(job, editing(cut_old_calls)).look_ups == 1


def test_a_quotation_kept_in_another_message_needs_no_look_up():
    note = HumanMessage("Fix the bug. See src/app.py")
    result = score(JOB, editing(lambda sent: [note, *sent[1:][-2:]]))
    assert (result.look_ups, result.user_turns_lost) == (0, 0)


def test_user_turns_are_lost_for_as_long_as_they_are_not_shown():
    def hide_then_restate(sent):
        return [HumanMessage("Go."), *sent[1:5], *([JOB[0], *sent[5:]] if len(sent) > 5 else [])]

    result = score(JOB, editing(hide_then_restate))
    assert (result.user_turns_due, result.user_turns_lost) == (4, 3)


@pytest.mark.parametrize(
    ("edit", "fault", "count"),
    [
        (lambda sent: [], "empty request", 4),
        (lambda sent: sent[1:] or sent, "no user turn first", 3),
        (lambda sent: [m for m in sent if m.type != "ai"], "result without a call", 3),
        (lambda sent: [m for m in sent if m.type != "tool"], "call without a result", 3),
        (lambda sent: [*sent, SystemMessage("Note")], "system message in mid-conversation", 4),
        (lambda sent: sent[:1], "newest messages withheld", 3),
        (lambda sent: [*sent, HumanMessage("x " * 100_000)], "over the window", 4),
    ],
)
def test_faults_are_counted_by_kind(edit, fault, count):
    assert score(JOB, editing(edit)).faults[fault] == count


def test_a_factory_gets_stand_ins_and_its_summaries_are_billed():
    def summarizing(model, summarizer, window):
        assert model.profile["max_input_tokens"] == window == 100_000
        return SummarizationMiddleware(summarizer, trigger=("messages", 5), keep=("messages", 2))

    cheap, dear = (score(JOB, summarizing, prices=Prices(output=price)) for price in (0, 1))
    assert (cheap.summaries, cheap.look_ups, cheap.user_turns_lost) == (2, 0, 2)
    assert dear.bill - cheap.bill == pytest.approx(2 * 600)


def test_a_crash_is_a_result_and_other_policies_go_on():
    progress = []
    policies = {"crash": editing(lambda sent: sent if len(sent) < 3 else 1 / 0), "none": []}
    crash, none = replay([JOB], policies, model_limit=9000, on_progress=lambda *p: progress.append(p))
    assert crash.total.faults == {"stopped by ZeroDivisionError": 3}
    assert crash.total.errors == ["conversation 1: ZeroDivisionError: division by zero"]
    assert (none.total.requests, none.total.faults) == (4, {})
    assert progress == [(1, 8), (4, 8), (5, 8), (6, 8), (7, 8), (8, 8)]


@pytest.mark.parametrize(
    ("policy", "left"),
    [
        (ModelCallLimitMiddleware(run_limit=1), 3),
        (wrap_model_call(lambda request, handler: AIMessage("No.")), 4),
    ],
)
def test_a_policy_cannot_save_by_skipping_the_model(policy, left):
    assert score(JOB, policy).faults == {"stopped by EndedEarly": left}


def test_a_retry_is_billed_and_keeps_its_place_in_the_recording():
    twice = wrap_model_call(lambda request, handler: handler(request) and handler(request))
    result = score(JOB, twice)
    assert (result.requests, len(result.step_seconds), result.faults) == (8, 4, {})


def test_a_broken_log_is_mended_before_any_policy_sees_it():
    log = [
        AIMessage("Welcome!"),
        ToolMessage("stray", tool_call_id="z"),
        HumanMessage("Go."),
        calling("a", "a", ""),
        ToolMessage("first", tool_call_id="a"),
        SystemMessage("Be brief."),
        ToolMessage("second", tool_call_id="a"),
        AIMessage(""),
        AIMessage("", invalid_tool_calls=[{"id": "a", "name": "run", "args": "{cut", "error": None}]),
        HumanMessage("Stop."),
        ToolMessage("late", tool_call_id="a"),
        AIMessage("Stopped."),
        AIMessage("Anything else?"),
    ]
    assert [text for kind, text in requests_of(log)[-1] if text] == [
        *("Go.", "first", "second", "[no result recorded]", "late"),
        *("Waiting.", "Stop.", "Stopped."),
    ]


def test_step_time_is_the_policys_own(monkeypatch):
    now = [0]
    monkeypatch.setattr("langchain_context_eng.review.replay.stopwatch.perf_counter", lambda: now[0])

    class Slow(AgentMiddleware):
        def before_model(self, state, runtime):
            now[0] += 1

        def wrap_model_call(self, request, handler):
            now[0] += 2
            return handler(request)

    def slow_counter(text):  # runs inside the stand-in model
        now[0] += 100
        return words(text)

    policy = Slow()
    (result,) = replay([JOB], {"slow": policy}, model_limit=9000, counter=slow_counter)
    assert result.total.step_seconds == [3, 3, 3, 3]
    assert result.total.step_ms(99) == 3000
    assert vars(policy) == {}


def test_paths_conversations_and_lists_add_up(tmp_path):
    path = tmp_path / "job.json"
    path.write_text(json.dumps(messages_to_dict(JOB)))
    tool = {"type": "function", "function": {"name": "unused", "description": "Long. " * 50}}
    before = [message.model_dump() for message in JOB]
    (result,) = replay([path, JOB, Conversation(JOB, [tool], "with tools")], {"none": []}, model_limit=9000)
    from_file, from_list, with_tools = result.runs
    assert [run.name for run in result.runs] == [str(path), "conversation 2", "with tools"]
    assert from_file.bill == from_list.bill < with_tools.bill
    assert result.total.bill == sum(run.bill for run in result.runs)
    assert json.loads(json.dumps(result.to_dict()))["total"]["requests"] == 12
    assert [message.model_dump() for message in JOB] == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"conversations": []}, "conversations is empty"),
        ({"conversations": JOB}, r"as \[messages\]"),
        ({"conversations": [JOB[:1]]}, "conversation 1: nothing to replay"),
        ({"policies": [AgentMiddleware()]}, "policies must map"),
        ({"policies": {"mine": ContextEditingMiddleware}}, "policy 'mine' must be an AgentMiddleware object"),
        ({"policies": {"mine": lambda model, summarizer, window: None}}, "policy 'mine'"),
        ({"model_limit": 0}, "model_limit"),
        ({"provider": "anthropic"}, "provider must be one of"),
        ({"prices": 0.1}, "prices must be"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        replay(**{"conversations": [JOB], "policies": {"none": []}, "model_limit": 9000, **options})


@pytest.mark.parametrize("price", [-1, float("nan"), float("inf"), "1", True])
def test_bad_prices_are_named(price):
    with pytest.raises((TypeError, ValueError), match="cache_write"):
        Prices(cache_write=price)


def test_the_comparison_script_sweeps_and_plots(tmp_path):
    (tmp_path / "job.json").write_text(json.dumps(messages_to_dict(JOB)))
    options = ["--estimate", "--every-run", "--json", "--windows", "400", "--policies", "trim"]
    command = [
        sys.executable,
        "-m",
        "benchmarks.compare",
        tmp_path,
        *options,
        "--sweep",
        tmp_path / "plot.svg",
    ]
    usual, tightest, *_ = map(
        json.loads, subprocess.check_output(command, cwd=Path(__file__).parents[1]).splitlines()
    )
    assert usual["total"]["look_ups_pct"] < tightest["total"]["look_ups_pct"]
    assert "<svg" in (tmp_path / "plot.svg").read_text()


@needs_shared
def test_real_logs_replay_without_faults():
    logs = sorted((SHARED / "transcripts" / "saved").iterdir())
    (result,) = replay(logs, {"none": []}, model_limit=1_000_000)
    assert (result.total.faults, result.total.look_ups, result.total.user_turns_lost) == ({}, 0, 0)
    assert all(run.requests for run in result.runs)


def timed(*minutes):
    """A chat of 2,000 tokens that is asked one more thing after each of these pauses."""
    messages, times = chat(1995)[:2], [0, 1]
    for pause in minutes:
        messages += chat(0)[2:]
        times += [times[-1] + 60 * pause, times[-1] + 60 * pause + 1]
    return Conversation(messages, times=times)


@pytest.mark.parametrize(
    ("provider", "policy", "pause", "bill"),
    [
        ("uncached", (), 1, 4010),
        ("automatic", (), 50, 2000 + 200 + 10),
        ("automatic", (), 70, 4010),
        ("gpt", (), 20, 2500 + 200 + 12.5),
        ("gpt", (), 40, 4010 * 1.25),
        ("claude", (), 1, 4010),
        ("claude", AnthropicPromptCachingMiddleware(), 4, 2500 + 200 + 12.5),
        ("claude", AnthropicPromptCachingMiddleware(), 6, 4010 * 1.25),
        ("claude", AnthropicPromptCachingMiddleware(ttl="1h"), 50, 4000 + 200 + 20),
        (
            ChatOpenAI(model="gpt-4o", api_key="unused", base_url="http://127.0.0.1:9"),
            (),
            1,
            2000 + 1000 + 10,
        ),
    ],
)
def test_the_bill_follows_the_providers_rules_and_the_recorded_times(provider, policy, pause, bill):
    assert score(timed(pause), policy, provider=provider).bill == pytest.approx(bill)


def test_a_hit_ends_only_where_the_provider_lets_it():
    log = [HumanMessage("word " * 1995), HumanMessage("Draft."), *chat(0)[1:]]
    edit = editing(lambda sent: [sent[0], HumanMessage(str(len(sent))), *sent[2:]])
    prices = Prices(cache_read=0, cache_write=1)
    anywhere, at_ends = (score(log, edit, provider=name, prices=prices) for name in ("automatic", "gpt"))
    assert (at_ends.bill, anywhere.bill) == (at_ends.tokens_sent, at_ends.tokens_sent - 2000)


@pytest.mark.parametrize(
    ("ttl", "fault", "count"),
    [("5m", "too many cache marks", 2), ("1h", "long-lived cache mark after a short one", 1)],
)
def test_invalid_cache_marks_are_faults(ttl, fault, count):
    def marked(sent):
        marks = [{"type": "ephemeral", "ttl": ttl if place else "5m"} for place in range(len(sent))]
        blocks = (
            [{"type": "text", "text": m.text, "cache_control": mark}]
            for m, mark in zip(sent, marks, strict=True)
        )
        return [m.model_copy(update={"content": content}) for m, content in zip(sent, blocks, strict=True)]

    assert score(JOB, editing(marked), provider="claude").faults[fault] == count


def test_a_look_up_that_our_middleware_stored_is_played_as_its_text():
    agent = create_agent(scripted_model(), TOOLS, middleware=[ContextMiddleware(model_limit=16_000)])
    stored = agent.invoke({"messages": TASK})["messages"]
    assert stored[-2].name == "recall_context" and CAUSE not in stored[-2].text
    seen = []
    score(stored, editing(lambda sent: seen.append(sent) or sent))
    assert CAUSE in seen[-1][-1].text
    assert not score(stored, ContextMiddleware(), model_limit=16_000).faults
