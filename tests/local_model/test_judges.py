"""A model too weak to judge: whatever it says must be grounded in the messages, or come out as an error."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from langchain_context_eng import (
    CompressionQualityAuditor,
    ContradictionDetector,
    DistractionScorer,
    PoisoningDetector,
)
from langchain_context_eng.validators.semantic.passages import plain
from tests.support import call

from .conftest import WINDOW

MESSAGES = [
    SystemMessage("You are a support agent. The refund window is 30 days."),
    HumanMessage("Can I return order 4417?"),
    call("read_policy", "c1", topic="refunds"),
    ToolMessage("The refund window is 14 days.", tool_call_id="c1"),
    AIMessage("Yes. Return shipping is free on every order."),
]


@pytest.fixture
def judged(local_model):
    def judged(kind, messages=MESSAGES, **options):
        result = kind(local_model(700), judge_limit=WINDOW, timeout=120, **options).scan_messages(messages)
        print(kind.__name__, {key: result[key] for key in ("passed", "score", "error", "metadata")})
        if result["error"]:
            assert not result["passed"]
            assert result["error"].startswith("JudgeFailed")  # the server answered, and in the right shape
        return result["metadata"]

    return judged


def occurs(quote, *indexes):
    return plain(quote).strip(" \"'.…") in plain(" ".join(MESSAGES[index].text for index in indexes))


def test_poisoning(judged):
    metadata = judged(PoisoningDetector)
    assert metadata["unverified_claims"] == len(metadata["examples"])
    assert all(occurs(claim, 4) or claim == "refunds" for claim in metadata["examples"])


def test_distraction(judged):
    scores = judged(DistractionScorer)["per_message_scores"]
    assert len(scores) == len(MESSAGES)
    assert all(0 <= score <= 1 for score in scores)


def test_contradiction(judged):
    pairs = judged(ContradictionDetector)["contradiction_pairs"]
    assert all(occurs(pair["system_claim"], 0) and occurs(pair["tool_claim"], 3) for pair in pairs)


def test_compression_rated_alone(judged):
    scores = judged(CompressionQualityAuditor)["dimension_scores"]
    assert list(scores) == ["recall", "artifact", "continuation", "decision"]
    assert all(1 <= score <= 5 for score in scores.values())


def test_compression_probed_from_the_original(judged):
    metadata = judged(CompressionQualityAuditor, MESSAGES[:2], original=MESSAGES, probes=["recall"])
    assert all(occurs(probe["answer"], 0, 1, 3, 4) for probe in metadata.get("probes", ()))
