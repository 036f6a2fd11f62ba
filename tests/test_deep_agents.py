"""In a deep agent, ours is the only compactor."""

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware, wrap_model_call
from langgraph.checkpoint.memory import InMemorySaver

from langchain_context_eng import ContextEventCollector, ContextMiddleware

from .support import RULE, Scripted, ask, assert_valid, call, contents_of, shown, thread, tokens

WINDOW = 16_000


def fetch(path: str) -> str:
    """Returns a page."""
    return contents_of(path, 900)


def worker(delegate_to=None):
    """Hands the job on if it can, and otherwise reads more than the window holds."""
    steps = iter(range(24))

    def script(messages):
        if delegate_to and "Delegate." in shown(messages):
            done = messages[-1].type == "tool"
            return "Done." if done else call("task", "t", description=RULE, subagent_type=delegate_to)
        number = next(steps, None)
        return "Done." if number is None else call("fetch", f"c{number}", path=f"page_{number}")

    return Scripted(script=script, profile={"max_input_tokens": WINDOW})


def assert_promises_kept(model, requests):
    assert len(requests) == 25 and all(model.bound), "the built-in summariser called the model"
    for request in requests:
        assert_valid(request)
        assert RULE in shown(request[:2]) and tokens(request) < WINDOW


def test_the_users_rule_stays_and_state_keeps_its_name():
    model = worker()
    agent = create_deep_agent(model, [fetch], middleware=[ContextMiddleware()], checkpointer=InMemorySaver())
    ask(agent, RULE)
    assert_promises_kept(model, model.requests)
    assert list(agent.get_state(thread()).values["context_decisions"]) == ["ContextMiddleware"]


@pytest.mark.parametrize("name", ["general-purpose", "reader"])
def test_sub_agents_keep_the_promises(name):
    model, events = worker(name), ContextEventCollector()
    reader = {"name": "reader", "description": "Reads.", "system_prompt": "Read."}
    reader["middleware"] = [ContextMiddleware()]
    agent = create_deep_agent(model, [fetch], middleware=[ContextMiddleware()], subagents=[reader])
    ask(agent, "Delegate.", thread(callbacks=[events]))
    assert_promises_kept(model, model.requests[1:-1])
    assert not [each for each in events.violations if "Cache" in each.check_name]


@pytest.mark.parametrize("create", [create_agent, create_deep_agent])
@pytest.mark.parametrize("order", [1, -1])
def test_no_middleware_that_the_user_lists_is_dropped(create, order):
    class Second(ContextMiddleware):
        pass

    model, first, second = Scripted(), ContextMiddleware(), Second()
    for listed in ([first, second], [first, second, SummarizationMiddleware(model)]):
        agent = create(model, middleware=listed[::order])
        ask(agent, "Hello.", thread(str(len(listed))))
        assert [each.telemetry(len(listed)).requests for each in (first, second)] == [1, 1]
    assert "SummarizationMiddleware.before_model" in agent.nodes and first.name == "ContextMiddleware"


def test_a_changed_order_is_pointed_out_and_can_be_refused():
    redact = wrap_model_call(lambda request, handler: handler(request), name="Redact")
    with pytest.warns(UserWarning, match="runs before Redact"):
        create_deep_agent(Scripted(), middleware=[redact, ContextMiddleware()])
    model = worker()
    ask(create_deep_agent(model, [fetch], middleware=[redact, ContextMiddleware(name="Mine")]), RULE)
    assert not all(model.bound)
