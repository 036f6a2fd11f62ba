"""Reasoning between tags expires like any other."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from langchain_context_eng import LifetimeScanner, recall

from .promises import Driver
from .support import HANDLE, each_entry, prose

THOUGHT = prose(200)


def chat(content):
    turns = ["Which?", AIMessage(content), "Why?", AIMessage("Because."), "Sure?", AIMessage("Yes."), "Good."]
    return [HumanMessage(turn) if isinstance(turn, str) else turn for turn in turns]


def expiring():
    return LifetimeScanner(reasoning=1, batch_turns=1, batch_tokens=0)


@each_entry
@pytest.mark.parametrize(
    "content",
    [
        f"<think>{THOUGHT}</think>\n\nOption 2.",
        f"<thinking>\n{THOUGHT}\n</thinking>Option 2.",
        f"{THOUGHT}\n</think>\nOption 2.",
        [{"type": "text", "text": f"<think>{THOUGHT}</think>"}, {"type": "text", "text": "Option 2."}],
    ],
    ids=["think", "thinking", "opened by the template", "blocks"],
)
def test_it_expires_and_can_be_read_back(entry, content):
    given = chat(content)
    driver = Driver(entry, model_limit=50_000, scanners=[expiring()])
    assert THOUGHT in driver.send(given[:3]).request[1].text
    assert driver.send(given).request[1].text == "Option 2."
    assert recall(given, f"{HANDLE.findall(recall(given, 'index'))[1]}_reasoning") == THOUGHT


@pytest.mark.parametrize(
    "text",
    [
        f"Wrap it in <think> and </think>. {THOUGHT}",
        f"Like so:\n```\n<think>{THOUGHT}</think>\n```",
        f"<think>{THOUGHT}</think>",
        f"<think>{THOUGHT} and never closed",
    ],
    ids=["talked about", "in a listing", "nothing else", "unclosed"],
)
def test_other_text_stays(text):
    assert expiring().invoke(chat(text))[1].text == text
