"""Messages that expire, and that come back when a user turn is about them."""

from itertools import pairwise

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from langchain_context_eng import (
    ContextConfig,
    ContextMiddleware,
    LifetimeScanner,
    annotate,
    pin,
    recall,
)

from .memory_support import exchange, text_in
from .providers import Provider, Reply
from .support import (
    HANDLE,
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
    wire,
)

AT_ONCE = {"batch_turns": 1, "batch_tokens": 0}
ROOMY = {"model_limit": 200_000}


def extends(earlier, later):
    return wire(later)[: len(earlier)] == wire(earlier)


def chat(turns):
    return [m for n in range(turns) for m in (AIMessage(f"Reply {n}."), HumanMessage(f"Turn {n}."))]


@pytest.mark.parametrize(("turns", "expired"), [(2, False), (3, True)])
def test_a_message_is_seen_for_its_ttl_and_then_answers_to_its_id(turns, expired):
    text = f"{prose(100)} Grand Hotel"
    messages = [annotate(HumanMessage(text), id="hotel", description="where to stay", ttl=3), *chat(turns)]
    first = LifetimeScanner(**AT_ONCE).invoke(messages)[0].text
    assert ("hotel: where to stay" in first, first != text) == (expired, expired)
    assert recall(messages, "hotel") == text


def test_rules_go_by_kind_and_by_tool_and_spare_pins_and_user_turns():
    texts = {
        name: prose(200, name) for name in ("user", "web", "kept", "other", "pinned", "reply", "thought")
    }
    pinned = exchange("web", texts["pinned"])
    thinking = AIMessage("So.", additional_kwargs={"reasoning_content": texts["thought"]})
    messages = [HumanMessage(texts["user"]), pinned[0], pin(pinned[1])]
    messages += [m for name in ("kept", "other", "web") for m in exchange(name, texts[name])]
    messages += [AIMessage(texts["reply"]), HumanMessage("And?"), thinking, HumanMessage("So?"), *chat(1)]

    def left(**rules):
        view = LifetimeScanner(**AT_ONCE, **rules).invoke(messages)
        return {name for name, text in texts.items() if text in f"{view}"}

    assert left(reasoning=None, retrieved=None) == set(texts)
    assert left(reasoning=1, retrieved=9, by_tool={"web": 1}) == set(texts) - {"thought", "web"}
    assert left(replies=2, retrieved=1, by_tool={"kept": None}) == {"user", "kept", "pinned", "thought"}
    index = next(line for line in recall(messages, "index").splitlines() if line.endswith("So."))
    assert recall(messages, f"{HANDLE.search(index)[0]}_reasoning") == texts["thought"]


@each_entry
def test_expiry_comes_in_batches_and_the_prefix_holds_between_them(entry):
    model = Scripted(script=job(20))
    config = ContextConfig(strategy="none")
    agent, _ = build_agent(entry, model, scanners=[LifetimeScanner(retrieved=1)], config=config, **ROOMY)
    ask(agent, "Go.")
    breaks = [n for n, pair in enumerate(pairwise(model.requests), 1) if not extends(*pair)]
    assert breaks == [8, 16]
    for request in model.requests:
        assert_valid(request)
        assert "masked" not in request[-1].text


def test_batches_wait_until_they_pay_and_a_new_process_makes_the_same_ones():
    messages, running = history(40, words=150), LifetimeScanner(retrieved=2, batch_turns=4, batch_tokens=900)
    views = [running.invoke(messages[:end]) for end in range(1, len(messages) + 1, 2)]
    assert 2 <= sum(not extends(*pair) for pair in pairwise(views)) <= 4
    for turn in (13, 27, 40):
        fresh = LifetimeScanner(retrieved=2, batch_turns=4, batch_tokens=900)
        assert wire(fresh.invoke(messages[: 2 * turn + 1])) == wire(views[turn])


@pytest.mark.parametrize("kind", ["responses", "anthropic"])
def test_strict_providers_accept_expired_reasoning(kind):
    steps = [Reply(calls=[("read_file", {"path": f"{n}.py"})]) for n in range(4)]
    with Provider(kind, script=[*steps, prose(200), *steps, "Done."], thinking=True) as p:
        scanner = LifetimeScanner(reasoning=1, replies=2, retrieved=2, batch_turns=2, batch_tokens=0)
        agent = create_agent(p.model(), [read_file], middleware=[ContextMiddleware(scanners=[scanner])])
        messages = agent.invoke({"messages": "Go."})["messages"]
        agent.invoke({"messages": [*messages, HumanMessage("Again.")]})
    assert not p.rejections
    assert "Message masked" in text_in(p.requests[-1])


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: annotate(HumanMessage("a"), ttl=0), "ttl"),
        (lambda: annotate(HumanMessage("a"), id="h123"), "id"),
        (lambda: annotate("a", ttl=1), "message"),
        (lambda: LifetimeScanner(by_tool={"web": "3"}), r"by_tool\['web'\]"),
    ],
)
def test_bad_options_are_named(make, name):
    with pytest.raises((TypeError, ValueError), match=name):
        make()


def test_a_persons_answer_outlives_the_general_rule():
    answer = ToolMessage(f"Do not deploy. {prose(100)}", tool_call_id="a")
    task, *steps = history(6)
    given = [task, call("ask_user", "a", question="Deploy?"), answer, *steps]
    for by_tool, stays in (({}, True), ({"ask_user": 1}, False)):
        sent = LifetimeScanner(retrieved=1, by_tool=by_tool, batch_turns=1, batch_tokens=0).invoke(given)
        assert (sent[2].text == answer.text) == stays and "masked" in sent[4].text
