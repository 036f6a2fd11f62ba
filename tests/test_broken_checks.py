"""A blocking check that cannot be made blocks, however it was written and wherever it runs."""

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage

from langchain_context_eng import (
    AnchoredSummaryScanner,
    ContextBlocked,
    ContextEventCollector,
    GuardrailMiddleware,
    PoisoningDetector,
    Scanner,
    context_check,
)

from .support import TASK, Scripted, ask, build_agent, each_entry, talk, thread

BLOCKED = Scanner.message


def down(messages):
    raise ConnectionError("the service is down")


class Guard(Scanner):
    outcome = "active"

    def scan_messages(self, messages, tools=None):
        return down(messages)


class Duck:
    outcome = "active"

    def __init__(self, **settings):
        vars(self).update(settings)

    def scan_messages(self, messages, tools):
        return {"passed": False, "error": "the service is down"}


def judge(**settings):
    return PoisoningDetector(Scripted(script=down), **settings)


BROKEN = {
    "function": lambda **settings: context_check(**settings)(down),
    "wrong type": lambda **settings: context_check(**settings)(lambda messages: None),
    "factory": lambda **settings: context_check(**settings)(lambda: judge()),
    "made by a factory": lambda **settings: context_check(lambda: judge(**settings)),
    "subclass": Guard,
    "duck": Duck,
}
each_kind = pytest.mark.parametrize("broken", BROKEN.values(), ids=BROKEN)
CHAT = [TASK, AIMessage("The queue is at port 5672, as the file says."), "Go on."]


def answer(entry, check, config=None):
    agent, _ = build_agent(entry, Scripted(), scanners=[check], model_limit=9_000)
    try:
        return ask(agent, CHAT, config)[-1].text
    except ContextBlocked as blocked:
        return blocked.message


@each_entry
@each_kind
def test_a_pre_check_blocks_unless_told_to_ignore(entry, broken, caplog):
    events = ContextEventCollector()
    assert answer(entry, broken(), thread(callbacks=[events])) == BLOCKED
    assert "failed" in caplog.text and [each.outcome for each in events.violations] == ["active"]
    assert answer(entry, broken(on_error="ignore")) == "Done."


@each_kind
@pytest.mark.parametrize("side", ["pre_scanners", "post_scanners"])
def test_the_guardrail_blocks(broken, side):
    def guarded(**settings):
        check = broken(**settings)
        if side == "post_scanners" and getattr(check, "function", None) and check.as_scanner() is check:
            check = context_check(**settings)(lambda messages, output, test=check: test(messages))
        return GuardrailMiddleware(Scripted(), **{side: [check]}).invoke(CHAT).text

    assert (guarded(), guarded(on_error="ignore")) == (BLOCKED, "Done.")


@pytest.mark.parametrize("every", [0, 1])
def test_a_post_check_withholds_the_reply(every):
    check = context_check(every=every)(lambda messages, output: down(messages))
    agent, _ = build_agent("middleware", FakeChat(responses=["Secret."]), scanners=[check], model_limit=9_000)
    chunks = agent.stream({"messages": TASK}, thread(), stream_mode="messages")
    assert "".join(chunk.text for chunk, _ in chunks) == BLOCKED or not every
    assert agent.get_state(thread()).values["messages"][-1].text == BLOCKED


class FakeChat(FakeListChatModel):
    def bind_tools(self, tools, **kwargs):
        return self


def test_what_cannot_block_does_not():
    assert answer("middleware", context_check(outcome="passive")(down)) == "Done."
    assert answer("middleware", judge()) == "Done."
    compactor = context_check(lambda: AnchoredSummaryScanner(Scripted(script=down), model_limit=3_000))
    assert compactor.invoke(talk(30))[-1].text == "And now?"
