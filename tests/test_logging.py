"""The log tells what happened and where, and holds none of the conversation."""

import logging

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.runnables import RunnableLambda

from langchain_context_eng import ContextConfig, ContextPipeline, Scanner, context_check, review_context

from .promises import Driver
from .support import each_entry, prose

SECRET = "ada@clinic.example"


def written(caplog):
    """All that a handler could write out of the records."""
    return str([vars(record) for record in caplog.records])


@each_entry
def test_findings_are_logged_without_their_quotes(entry, caplog):
    def request(word):
        system = SystemMessage(f"Serve {SECRET}. Session id: s4711.")
        rule = HumanMessage(f"Never write to {SECRET} {word}.")
        return [system, HumanMessage(prose(3_000)), AIMessage("OK."), rule, AIMessage(prose(3_000, 1))]

    driver = Driver(entry, model_limit=100_000)
    with caplog.at_level(logging.DEBUG, "langchain_context_eng"):
        driver.send([*request("first"), HumanMessage("Go on.")])
        events = driver.send([*request("again"), HumanMessage("Go on.")]).events
    assert {"CE103", "CE201", "CE204", "CE401"} <= {line[:5] for line in caplog.messages}
    assert any("forfeits 3," in line for line in caplog.messages)
    assert "clinic" not in written(caplog) and "s4711" not in written(caplog)
    assert SECRET in str(events.violations)


class Quoting(Scanner):
    def scan_messages(self, messages, tools=None):
        raise ValueError(f"cannot parse {messages[-1].text[-30:]!r}")


@each_entry
@pytest.mark.parametrize("text", [f"Please write to {SECRET}", "ada@clinic"])
def test_an_error_that_quotes_the_conversation_is_logged_by_its_type(entry, text, caplog):
    (event,) = Driver(entry, model_limit=8_000, scanners=[Quoting()]).send([HumanMessage(text)]).events.events
    assert "clinic" in event.error
    assert "Quoting failed: 'ValueError" in caplog.text and "clinic" not in written(caplog)


def test_so_is_one_in_a_review(caplog):
    def judge(prompt):
        raise ValueError(f"refused: {prompt[-1].text[-120:]}")

    messages = [HumanMessage("Hi"), AIMessage(f"Her address is {SECRET}."), HumanMessage("Thanks")]
    report = review_context(messages, include_semantic=True, model=RunnableLambda(judge))
    assert "clinic" in str(report.findings)
    assert "failed" in caplog.text and "clinic" not in written(caplog)


def test_so_is_one_from_a_check_run_alone(caplog):
    @context_check
    def parses(messages):
        raise ValueError(messages[-1].text)

    assert SECRET in parses.scan_messages([HumanMessage(SECRET)])["error"]
    assert "parses failed" in caplog.text and "clinic" not in written(caplog)


def test_so_is_a_summarisers(caplog):
    def summarize(text):
        raise ValueError(f"refused to repeat {SECRET}")

    turns = [(HumanMessage(f"Question {n}?"), AIMessage(f"{SECRET} {prose(300, n)}")) for n in range(30)]
    messages = [*(message for turn in turns for message in turn), HumanMessage("And now?")]
    ContextPipeline(4_000, summarizer=summarize, config=ContextConfig(conversation="factual")).invoke(
        messages
    )
    assert "Summary failed" in caplog.text and "clinic" not in written(caplog)
