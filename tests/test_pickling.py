"""Entry points can be copied and sent to other processes, before and after use."""

import copy
import pickle

import pytest
from langchain.agents import create_agent
from langchain_core.language_models import FakeListChatModel

from langchain_context_eng import (
    ContextConfig,
    ContextMiddleware,
    ContextPipeline,
    EvidenceMiddleware,
    GuardrailMiddleware,
    ReferenceMiddleware,
    SearchScanner,
    SynthesisMiddleware,
    context_check,
    create_pre_model_hook,
)

from .support import Scripted, ask, history, read_file, wire

each_way = pytest.mark.parametrize("copied", [copy.deepcopy, lambda one: pickle.loads(pickle.dumps(one))])


@context_check(message="No.")
def forbidden(messages):
    return "forbidden" in messages[-1].text


def summarise(prompt):
    return "All is well."


class Mine(ContextMiddleware):
    @context_check
    def never(self, messages):
        return False


def sent_by(ours):
    if isinstance(ours, ContextMiddleware):
        ask(create_agent(model := Scripted(), [read_file], middleware=[ours]), history(30))
        return wire(model.requests[0]), model.bound[0]
    made = ours.invoke({"messages": history(30)})
    return wire(made["llm_input_messages"] if isinstance(made, dict) else made)


@each_way
@pytest.mark.parametrize("kind", [Mine, ContextPipeline, create_pre_model_hook])
def test_a_copy_sends_the_same_request(kind, copied):
    options = {"scanners": [forbidden, SearchScanner()], "config": ContextConfig(optimal_budget=5_000)}
    ours = kind(model_limit=6_000, summarizer=summarise, **options)
    fresh = copied(ours)
    assert sent_by(fresh) == sent_by(ours) == sent_by(copied(ours))


@each_way
def test_the_guardrail_and_the_workflows_can_be_copied(copied):
    guarded = copied(GuardrailMiddleware(FakeListChatModel(responses=["Yes."]), [forbidden]))
    assert [guarded.invoke(text).text for text in ("allowed", "forbidden")] == ["Yes.", "No."]
    evidence = EvidenceMiddleware(evidence_gate_required_tags=["price"], max_send_backs=1)
    listed = copied([ReferenceMiddleware(), evidence, SynthesisMiddleware(evidence=evidence)])
    ask(create_agent(model := Scripted(), middleware=listed), "What does it cost?")
    assert len(model.requests) == 2
