"""`@context_check` on functions and methods, before, during and after the model's reply."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool

from langchain_context_eng import (
    ContextBlocked,
    ContextEventCollector,
    ContextMiddleware,
    ContextPipeline,
    ObservationMaskingScanner,
    TokenBudgetAuditor,
    context_check,
)

from .providers import Provider
from .streaming import MODES, Streaming, streamed
from .support import (
    TASK,
    Scripted,
    ask,
    build_agent,
    call,
    each_entry,
    job,
    prose,
    shown,
    thread,
)

LEAK = f"{prose(10)} secret {prose(60)}"
GIVEN = {"messages": [HumanMessage(TASK)]}


@pytest.mark.parametrize(
    ("value", "passed", "score"),
    [
        (True, False, 1),
        (False, True, 0),
        (0.7, False, 0.7),
        (0.69, True, 0.69),
        ({"passed": False}, False, 0),
    ],
)
def test_return_types(value, passed, score):
    check = context_check(threshold=0.7)(lambda messages: value)
    result = check.scan_messages([TASK])
    assert (result["passed"], result["score"], result["error"]) == (passed, score, None)
    assert check([]) is value


@pytest.mark.parametrize("mode", MODES)
@each_entry
def test_an_active_pre_check_blocks_and_a_passive_one_reports(entry, mode):
    @context_check(outcome="passive", tier="semantic")
    def wordy(messages):
        return 0.9

    @context_check(message="No billing.")
    async def billing(messages):
        await asyncio.sleep(0)
        return "billing" in messages[-1].text

    model, events = Scripted(), ContextEventCollector()
    agent, _ = build_agent(entry, model, scanners=[wordy, billing], model_limit=9_000)
    assert ask(agent, "Hello.", mode=mode)[-1].text == "Done."
    try:
        answer = ask(agent, TASK, thread(callbacks=[events]), mode)[-1].text
        assert entry == "middleware"
    except ContextBlocked as blocked:
        answer = blocked.message
    assert answer == "No billing." and len(model.requests) == 1
    fired = [(each.check_name, each.outcome, each.tier) for each in events.violations]
    assert fired == [("wordy", "passive", "semantic"), ("billing", "active", "static")]


def test_a_check_that_rewrites_compacts_and_does_not_block():
    @context_check
    def newest_only(messages):
        return {"passed": False, "rewritten_messages": messages[-1:]}

    for runnable in (newest_only, ContextPipeline(9_000, scanners=[newest_only])):
        assert [m.text for m in runnable.invoke(["a", AIMessage("b"), "c"])] == ["c"]


@pytest.mark.parametrize("function", [lambda messages: 1 / 0, lambda messages, output: None])
def test_a_broken_check_is_ignored_or_raises_when_asked(function, caplog):
    ignored = context_check(on_error="ignore")(function)
    agent, _ = build_agent("middleware", Scripted(), scanners=[ignored], model_limit=9_000)
    assert ask(agent, TASK)[-1].text == "Done." and "failed" in caplog.text
    agent, _ = build_agent("middleware", Scripted(), scanners=[context_check(on_error="raise")(function)])
    with pytest.raises((ZeroDivisionError, TypeError)):
        ask(agent, TASK)


def test_methods_of_a_subclass_and_of_its_bases():
    made = []

    class Base(ContextMiddleware):
        @context_check(outcome="passive", trigger=0.8)
        def budget(self):
            made.append(self)
            return TokenBudgetAuditor(model_limit=100)

        @context_check
        def withdrawn(self, messages):
            return True

    class Mine(Base):
        withdrawn = None

        def __init__(self, word):
            super().__init__(scanners=[], model_limit=50_000)
            self.word = word

        @context_check()
        def masking(self):
            return ObservationMaskingScanner(1)

        @context_check(timing="post", message="Withheld.")
        def final(self, messages, output):
            return self.word in output.text and messages[0].text == TASK

    mine, model, events = Mine("Done"), Scripted(script=job(3)), ContextEventCollector()
    agent = create_agent(
        model, [tool("read_file", description="Reads.")(lambda path: prose(300))], middleware=[mine]
    )
    assert ask(agent, TASK, thread(callbacks=[events]))[-1].text == "Withheld."
    assert "Tool output masked" in shown(model.requests[-1]) and made == [mine]
    assert [event.check_name for event in events.events if event.check_name != "Compaction"][:3] == [
        "budget",
        "masking",
        "final",
    ]
    assert mine.engine.scanners[0].trigger == 0.8 and not mine.final([], AIMessage("Fine."))


def test_a_factory_sets_whether_and_when_its_scanner_blocks():
    shared = TokenBudgetAuditor(model_limit=400)
    before, after = (
        context_check(lambda: shared),
        context_check(timing="post", message="Long.")(lambda: shared),
    )
    with pytest.raises(ContextBlocked):
        before.invoke(prose(500))
    agent, _ = build_agent("middleware", Scripted(script=lambda _: prose(500)), (), scanners=[before, after])
    assert ask(agent, TASK)[-1].text == "Long." and shared.outcome == "passive"


@pytest.mark.parametrize("mode", MODES)
def test_a_blocked_reply_has_no_calls_run(mode):
    ran = []
    delete = tool("delete", description="Deletes.")(lambda path: ran.append(path))
    check = context_check(message="Not that.")(lambda messages, output: bool(output.tool_calls))
    model = Scripted(script=lambda _: call("delete", "c", path="a"))
    agent, _ = build_agent("middleware", model, [delete], scanners=[check])
    assert [m.text for m in ask(agent, TASK, mode=mode)] == [TASK, "Not that."] and not ran


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize("mode", MODES)
def test_an_active_check_stops_the_stream(mode, version):
    @context_check(every=1, message="Stopped.")
    async def leak(messages, output):
        return "secret" in output.text

    model = Streaming(script=lambda _: LEAK)
    ours = ContextMiddleware(scanners=[leak], model_limit=9_000)
    agent = create_agent(model, middleware=[ours, ModelRetryMiddleware(initial_delay=0)])
    chunks = streamed(agent, mode, GIVEN, stream_mode="messages", version=version)
    said = "".join((chunk["data"] if version == "v2" else chunk)[0].text for chunk in chunks)
    assert said == f"{prose(10)}Stopped." and len(model.made) == 11


def test_a_passive_check_runs_every_n_tokens_and_reports_once():
    sizes, events = [], ContextEventCollector()

    @context_check(every=20, outcome="passive")
    def long(messages, output):
        sizes.append(len(output.text.split()))
        return sizes[-1] > 30

    agent, _ = build_agent("middleware", Streaming(script=lambda _: "a " * 90), scanners=[long])
    assert len(streamed(agent, "sync", GIVEN, thread(callbacks=[events]), stream_mode="messages")) >= 90
    assert sizes == [20, 40] and [each.timing for each in events.violations] == ["post"]


@pytest.mark.parametrize("kind", ["openai", "responses", "anthropic"])
def test_a_real_client_is_stopped_and_the_thread_goes_on(kind):
    check = context_check(every=1, message="Stopped.")(lambda messages, output: "secret" in output.text)
    with Provider(kind, script=[LEAK, "Fine."]) as provider:
        agent, _ = build_agent("middleware", provider.model(), scanners=[check])
        said = "".join(m.text for m, _ in streamed(agent, "async", GIVEN, thread(), stream_mode="messages"))
        assert "secret" not in said and said.endswith("Stopped.")
        assert [m.text for m in ask(agent, "Again.")] == [TASK, "Stopped.", "Again.", "Fine."]
    assert not provider.rejections


@pytest.mark.parametrize(
    ("complaint", "attempt"),
    [
        ("timing", lambda: context_check(timing="during")),
        ("outcome", lambda: context_check(outcome="loud")),
        ("message", lambda: context_check(message="")),
        ("every", lambda: context_check(every=5)(lambda messages: False)),
        ("messages, output", lambda: context_check(timing="post")(lambda messages: False)),
        ("must take", lambda: context_check(lambda a, b, c: False)),
        ("returns must be a scanner", lambda: ContextMiddleware(scanners=[context_check(lambda: 3)])),
        ("subclass", lambda: ContextMiddleware(scanners=[context_check(lambda self, messages: False)])),
        ("post check", lambda: ContextPipeline(9_000, scanners=[context_check(lambda messages, output: 0)])),
    ],
)
def test_mistakes_are_explained(complaint, attempt):
    with pytest.raises((TypeError, ValueError), match=complaint):
        attempt()
