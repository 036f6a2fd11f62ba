"""Pauses, the long-lived cache, and what reported usage teaches about the provider."""

from itertools import accumulate

import pytest
import time_machine
from langchain.agents import create_agent
from langchain.agents.middleware import before_model, dynamic_prompt
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage, HumanMessage
from langchain_openai import ChatOpenAI

from langchain_context_eng import ContextMiddleware, ContextPipeline, Conversation, Prices, replay
from langchain_context_eng.compaction import policy
from langchain_context_eng.providers.description import describe
from langchain_context_eng.review.replay.caching import UsualCaching

from .providers import Provider
from .support import (
    TASK,
    Scripted,
    ask,
    build_agent,
    each_entry,
    history,
    job,
    prose,
    read_file,
    replies,
    write_file,
)
from .test_cache_marks import PROMPT, assert_valid_marks, claude, lifetimes

MINUTE = 60


@pytest.fixture
def told(monkeypatch):
    """What the policy is told on each call."""
    limits = []

    def compact(view, given, config):
        limits.append(given)
        return policy.compact(view, given, config)

    monkeypatch.setattr("langchain_context_eng.engine.fitting.compact", compact)
    return limits


def chat(agent, pauses, provider=None):
    """`provider` forgets all after an hour."""
    with time_machine.travel(1_800_000_000, tick=False) as clock:
        for number, pause in enumerate([0, *pauses]):
            clock.shift(pause * MINUTE)
            if provider and pause > 60:
                provider.forget()
            ask(agent, prose(1_500, number))


def reporting(read):
    """A script whose replies say that `read(tokens)` came from the cache."""

    def script(messages):
        size = sum(len(message.text.split()) for message in messages)
        details = {} if (count := read(size)) is None else {"cache_read": count}
        usage = {"input_tokens": size, "output_tokens": 1, "total_tokens": size + 1}
        return AIMessage("OK", usage_metadata={**usage, "input_token_details": details})

    return Scripted(script=script)


@pytest.mark.parametrize(
    ("model", "prices", "lifetime", "opt_in"),
    [
        (None, Prices(0.1, 1, 5), None, False),
        (ChatAnthropic(model="claude-sonnet-4-6", api_key="-"), Prices(0.1, 1.25, 5), 300, True),
        (ChatAnthropic(model="claude-to-come", api_key="-").with_retry(), Prices(0.1, 1.25, 5), 300, True),
        (ChatOpenAI(model="gpt-4o", api_key="-").bind_tools([read_file]), Prices(0.5, 1, 4), None, False),
        (ChatOpenAI(model="gpt-4.1", api_key="-"), Prices(0.25, 1, 4), 86_400, False),
        (
            ChatOpenAI(model="gpt-4.1", api_key="-").bind(prompt_cache_retention="in_memory"),
            Prices(0.25, 1, 4),
            None,
            False,
        ),
        (
            ChatOpenAI(model="deepseek-r1", api_key="-", base_url="http://127.0.0.1:9"),
            Prices(0.1, 1, 5),
            None,
            False,
        ),
    ],
)
def test_a_model_is_described_by_its_class_profile_and_options(model, prices, lifetime, opt_in):
    provider = describe(model)
    assert (provider.prices, provider.cache.lifetime, provider.cache.opt_in) == (prices, lifetime, opt_in)


def test_a_requests_own_settings_and_a_profile_with_no_cache_count():
    model = ChatOpenAI(model="gpt-5.6", api_key="-")
    assert describe(model).cache.lifetime == 1_800
    assert describe(model, {"prompt_cache_options": {"ttl": "12h"}}).cache.lifetime == 43_200
    pro = describe(ChatOpenAI(model="gpt-5.5-pro", api_key="-"))
    assert (pro.cache, pro.prices.cache_read, pro.prices.cache_write) == (None, 1, 1)


@each_entry
def test_the_cache_is_cold_after_its_lifetime_where_decisions_are_stored(entry, told):
    with Provider("anthropic") as provider:
        model = claude(provider)
        chat(build_agent(entry, model, **{} if entry == "middleware" else {"model": model})[0], [1, 4, 90, 1])
    assert [limits.cache_is_cold for limits in told] == [False, False, False, entry != "pipeline", False]


def test_the_users_long_lived_marks_keep_it_warm_for_an_hour(told):
    with Provider("anthropic") as provider:
        model = claude(provider, model_kwargs={"cache_control": {"type": "ephemeral", "ttl": "1h"}})
        chat(build_agent("middleware", model)[0], [1, 30, 61])
    assert [limits.cache_is_cold for limits in told] == [False, False, False, True]


@pytest.mark.parametrize(
    ("pauses", "last"),
    [([1] * 8, {"5m"}), ([20] * 8, {"1h"}), ([600] * 8, set()), ([600] * 5 + [1] * 3, {"5m"})],
)
def test_the_threads_pauses_choose_the_cache(pauses, last):
    with Provider("anthropic") as provider:
        chat(build_agent("middleware", claude(provider), system=PROMPT)[0], pauses, provider)
    assert set(lifetimes(provider.requests[-1])) == last
    for body in filter(lifetimes, provider.requests):
        assert_valid_marks(body)


@pytest.mark.parametrize("pause", [1, 20, 600])
def test_our_marks_cost_little_more_than_the_best_fixed_choice(pause):
    turns = [m for number in range(30) for m in (HumanMessage(prose(400, number)), AIMessage("Noted."))]
    talk = Conversation(turns, times=list(accumulate([pause * MINUTE, 1] * 30)))
    policies = {"ours": ContextMiddleware(), "none": [], "short": UsualCaching(), "long": UsualCaching("1h")}
    ours, *fixed = (each.total for each in replay(talk, policies, model_limit=200_000, provider="claude"))
    assert not ours.faults and ours.bill < 1.1 * min(each.bill for each in fixed)


def test_a_step_with_many_results_still_reads_the_request_before_it():
    calls = [{"name": "read_file", "args": {"path": f"{n}.py"}, "id": f"wide_{n}"} for n in range(15)]
    results = [history(1, words=5)[-1].model_copy(update={"tool_call_id": each["id"]}) for each in calls]
    run = [*history(8), AIMessage("", tool_calls=calls), *results, AIMessage("Done.")]
    policies = {"ours": ContextMiddleware(), "usual": UsualCaching()}
    ours, usual = replay([run], policies, model_limit=200_000, provider="claude")
    assert ours.total.bill < 0.85 * usual.total.bill


@each_entry
@pytest.mark.parametrize(("read", "price"), [(0, 1), (None, 0.1), (1_200, 0.1)])
def test_a_cache_that_reports_no_reads_is_no_longer_priced_as_one(entry, told, read, price):
    chat(build_agent(entry, reporting(lambda size: read), model_limit=200_000)[0], [1] * 6)
    assert (told[1].prices.cache_read, told[-1].prices.cache_read) == (0.1, price)


def test_a_new_process_learns_that_from_the_history(told):
    agent, _ = build_agent("middleware", reporting(lambda size: 0), model_limit=200_000)
    chat(agent, [1] * 6)
    ContextPipeline(200_000).invoke([*ask(agent, "More."), HumanMessage("Again.")])
    assert told[-1].prices == Prices(1, 1, 5)


def test_one_read_restores_the_caches_price(told):
    reads = iter([0] * 6 + [5_000] * 2)
    chat(build_agent("middleware", reporting(lambda size: next(reads)), model_limit=200_000)[0], [1] * 7)
    assert [limits.prices.cache_read for limits in told[-2:]] == [1, 0.1]


def test_an_unknown_lifetime_is_learned_from_a_miss_and_corrected_by_a_hit(told):
    hits = iter([False, True, False, True, True, True])
    model = reporting(lambda size: size * 9 // 10 * next(hits))
    chat(build_agent("middleware", model, model_limit=200_000)[0], [1, 15, 1, 20, 18])
    assert [limits.cache_is_cold for limits in told] == [False, False, False, False, True, False]


def test_marks_stop_when_a_changing_prompt_wastes_them_and_return_when_it_settles():
    @dynamic_prompt
    def changing(request):
        return f"It is step {min(len(provider.requests), 12)}. {PROMPT}"

    with Provider("anthropic", script=replies(24)) as provider:
        middleware = [ContextMiddleware(), changing]
        ask(create_agent(claude(provider), [read_file, write_file], middleware=middleware), TASK)
    assert not any(usage.cache_write for usage in provider.usage[7:13])
    assert provider.usage[-1].cache_read


def test_telemetry_claims_nothing_for_the_cache_itself_or_beyond_the_window():
    with Provider("anthropic") as provider:
        agent, ours = build_agent("middleware", claude(provider), system=PROMPT)
        chat(agent, [1, 20, 1, 600, 1])
    assert ours.telemetry("t").cache_read_tokens and ours.telemetry("t").estimated_tokens_saved == 0
    agent, ours = build_agent("middleware", Scripted(script=job(80)), model_limit=4_000)
    ask(agent, TASK)
    assert ours.telemetry("t").estimated_tokens_saved < 80 * 4_000 * 0.1


@pytest.mark.parametrize("provider", ["automatic", "claude", "gpt", "uncached"])
def test_telemetry_agrees_with_the_replayed_bill_under_each_providers_rules(provider):
    run = [*history(120), AIMessage("Done.")]
    gaps = [100 * MINUTE if number % 60 == 0 else 5 for number in range(len(run))]
    ours = ContextMiddleware()
    threads = []

    @before_model
    def note_thread(state, runtime):
        threads.append(runtime.execution_info.thread_id)

    policies = {"ours": [ours, note_thread], "whole": UsualCaching()}
    talk = Conversation(run, times=list(accumulate(gaps)))
    managed, whole = (each.total for each in replay(talk, policies, model_limit=200_000, provider=provider))
    claimed = ours.telemetry(threads[0]).estimated_tokens_saved
    assert claimed == pytest.approx(whole.bill - managed.bill, rel=0.15)
