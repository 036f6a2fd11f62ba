"""The view reads as the conversation, and its record says what was done."""

import json
from itertools import pairwise

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from langchain_context_eng import ContextConfig, ContextPipeline, pin, recall_context

from .promises import Driver, alternates
from .reacting import NOUNS, document
from .scenes import after_work, exchange, last_request, line_with, step, work
from .support import assert_valid, each_entry, numbered, read_file, shown, tokens, wire

DETAIL = document("the detail", 500)


def rewrites(requests):
    return sum(wire(later[: len(earlier)]) != wire(earlier) for earlier, later in pairwise(requests))


@pytest.mark.parametrize("tools", [[read_file], []], ids=["recall", "no recall"])
@each_entry
def test_each_request_is_followed_by_its_outcome(entry, tools):
    history = []
    for noun in NOUNS:
        reply = f"Let me sum up. The {noun} circuit is drained and locked off.\n{DETAIL}"
        history += exchange(f"Drain the {noun} circuit.", work(2), reply)
    request = last_request([*history, HumanMessage("Write it up."), *work(8)], entry=entry, tools=tools)
    assert alternates(request)
    for noun in NOUNS:
        place = next(n for n, m in enumerate(request) if m.text.endswith(f"Drain the {noun} circuit."))
        answer = next(m for m in request[place + 1 :] if m.type != "tool" and not getattr(m, "tool_calls", 0))
        assert answer.type == "ai" and f"The {noun} circuit is drained and locked off." in answer.text


@pytest.mark.parametrize(
    ("reply", "stays", "goes"),
    [
        (
            f"Now I will sum up. Now all 31 radiators are warm.\n{DETAIL}",
            "all 31 radiators are warm.",
            "sum up",
        ),
        (
            f"Sure! Now part 7. The fuse was replaced on line 4.\n{DETAIL}",
            "The fuse was replaced on line 4.",
            "Now",
        ),
        (
            f"好的。三号泵已经停机，阀门也已关闭。{'其余设备照常运行，没有发现任何异常。' * 60}",
            "三号泵已经停机，阀门也已关闭。",
            None,
        ),
        (
            f"Die Pumpe ist seit 14 Uhr abgeschaltet.\n{DETAIL}\nSoll ich sie morgen starten?",
            "morgen starten?",
            None,
        ),
        (
            f"Shipped these two changes to the site:\n- a new fuse\n- a new seal\n{DETAIL}",
            "site:\n- a new fuse",
            None,
        ),
        (
            f"pump.c\n```c\n{DETAIL}\n```\nThe pump now stops at low pressure.",
            "stops at low pressure.",
            "feeds",
        ),
    ],
)
def test_an_excerpt_is_whole_sentences_that_carry_the_result(reply, stays, goes):
    later = exchange(f"Then see to the rest. {document('orders', 60)}", work(3), "All is seen to.")
    request = last_request(
        [*exchange("See to it.", work(2), reply), *later, HumanMessage("Go on."), *work(20)]
    )
    excerpt = request[1].text
    assert stays in excerpt and tokens(request[1:2]) < 130 and not (goes and goes in excerpt)


def test_an_interrupted_request_does_not_run_into_the_next():
    request = last_request([HumanMessage("Flush it."), *work(3), HumanMessage("Stop, vent it."), *work(20)])
    assert [message.type for message in request[:3]] == ["human", "ai", "human"]
    assert "interrupted" in request[1].text


@pytest.mark.parametrize("fixed", [pin(HumanMessage("Metric units.")), SystemMessage("Metric units.")])
def test_the_record_is_not_quoted_in_a_message_that_must_stay_as_written(fixed):
    history = [
        HumanMessage("Survey."),
        *(m for n in range(40) for m in (*work(1), fixed.model_copy(update={"id": f"f{n}"}))),
    ]
    request = Driver("pipeline", model_limit=4_000, tools=[]).send(history).request
    assert "<context_record>" in shown(request)
    assert {message.text for message in request if "Metric" in message.text} == {"Metric units."}


@each_entry
def test_more_turns_at_once_than_fit_leave_the_first_and_the_last_whole(entry):
    turns = [HumanMessage(f"Note {n}. {document(str(n), 100)}") for n in range(120)]
    request = Driver(entry, model_limit=6_000).send(turns).request
    assert request[0].text == turns[0].text and turns[-1].text in request[-1].text


@pytest.mark.parametrize("window", [4_000, 8_000, 128_000])
def test_forty_side_effects_show_forty_recipients(window):
    names = [f"{a.title()} {b.title()}sen" for a in NOUNS[:8] for b in NOUNS[7:]]
    moves = []
    for number, name in enumerate(names):
        memo = f"A credit for {name}, whose meter was misread in week {number}."
        receipt = json.dumps({"error": None, "receipt": f"R-{number:05}", "memo": memo})
        moves += [*work(1), *step("issue_credit", receipt, memo=memo, payee=name, currency="DKK")]
    text = after_work(moves, window)
    assert [name for name in names if name not in text] == [] and "FAILED" not in text


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("add_to_list", {"address": "ana@mill.example"}),
        ("mark_as_read", {"thread": "T-4471"}),
        ("change_plan", {"account": "A-77", "plan": "Gold Plus"}),
        ("create_transfer", {"destination": "acct_19", "amount": 250}),
        ("open_valve", {"valve": "V-12"}),
        ("fetch", {"url": "https://mill.example/orders", "method": "POST"}),
        ("delete_file", {"path": "old/ledger.db"}),
        ("exec", {"cmd": "ls & rm -r cache"}),
    ],
)
def test_a_side_effect_is_recorded_whatever_else_its_name_suggests(tool, args):
    moves = [*step(tool, "Accepted.", **args), *step("change_plan", "Accepted.", plan="Basic")]
    done = after_work(moves).partition("Calls already made")[2].partition("\n\n")[0]
    assert all(str(value) in line_with(f"- {tool} ", done) for value in args.values())


LOG = document("the log", 300)


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        (
            "sendMail",
            {"message": {"body": {"content": LOG}, "toRecipients": [{"address": "ana@mill.example"}]}},
        ),
        ("terminal", {"command": f"echo '{LOG}' | mail ana@mill.example"}),
    ],
    ids=["payload", "command"],
)
def test_a_recipient_that_comes_after_a_long_text_is_recorded(tool, args):
    assert "ana@mill.example" in line_with(f"- {tool} ", after_work(step(tool, "Accepted.", **args)))


ENDINGS = {
    "killed": ("terminal", f"{LOG}\nKilled", "FAILED: Killed"),
    "timed out": ("terminal", f"{LOG}\nCommand timed out after 120s", "FAILED: Command timed out"),
    "traceback": ("terminal", f"{LOG}\nKeyError: 'zone'", "FAILED: KeyError"),
    "Codex's exit code": (
        "terminal",
        f"Exit code: 137\nWall time: 9 seconds\nOutput:\n{LOG}",
        "FAILED: Exit code: 137",
    ),
    "refused by a service": ("sync", json.dumps({"ok": False, "why": "quota"}), "FAILED: "),
    "Codex's session": (
        "terminal",
        f"Process running with session ID 8841\n{LOG}",
        "still running then: Process running with session ID 8841",
    ),
    "in the background": (
        "terminal",
        "Command running in background with ID: b7x2",
        "still running then: Command running in background with ID: b7x2",
    ),
    "a queued job": (
        "sync",
        json.dumps({"job": "J-5521", "status": "pending"}),
        'still running then: {"job": "J-5521"',
    ),
    "a clean exit": ("terminal", f"{LOG}\nkilled 3 stale workers\nexit code 0", "-> Notes on"),
    "an echo": ("sync", "Message sent: your session timed out", "-> Message sent"),
    "a submitted form": ("sync", "Form submitted.", "-> Form submitted."),
    "a banner": (
        "terminal",
        f"======== run begins ========\n{LOG}\n==== 9 copied in 2s ====",
        "-> 9 copied in 2s",
    ),
}


@pytest.mark.parametrize("name", ENDINGS)
def test_the_record_says_how_a_call_ended(name):
    tool, result, expected = ENDINGS[name]
    assert expected in line_with("./rebalance", after_work(step(tool, result, command="./rebalance")))


def test_a_running_job_outlasts_more_side_effects_than_fit():
    job = step("launch", "Export job X-90210 started.", table="readings")
    others = [m for n in range(250) for m in step("tag_meter", "Tagged.", serial=f"SN-{n * 7919:08}-{n}")]
    text = after_work([*job, *others], 4_000, steps=4, every=100)
    assert "X-90210" in text and "tag_meter ×" in text and f"SN-{249 * 7919:08}" in text


def test_a_stub_never_supersedes_the_real_text():
    first = step("read_file", DETAIL, path="pump.c")
    stub = step("read_file", "Keine Änderung seit dem letzten Lesen. " * 20, path="pump.c")
    history = [HumanMessage("Mend the pump."), *first, *stub, *work(30)]
    pipeline = ContextPipeline(30_000, tools=[recall_context])
    texts = [shown(pipeline.invoke(history[:end])) for end in range(1, len(history) + 1, 2)]
    assert DETAIL not in texts[-1] and not any("Superseded" in text for text in texts)


@each_entry
def test_a_thread_goes_on_after_hundreds_of_parallel_calls(entry):
    calls = [{"name": "get_reading", "args": {"meter": n}, "id": f"p{n}"} for n in range(500)]
    results = [ToolMessage(document(each["id"], 60), tool_call_id=each["id"]) for each in calls]
    history = [HumanMessage("Read every meter."), AIMessage("", tool_calls=calls), *results]
    driver, turns = Driver(entry, model_limit=12_000), ["Do not reset any of them.", "Still there?"]
    assert_valid(driver.send(history).request)
    for turn in turns:
        history = [*history, AIMessage("Noted."), HumanMessage(turn)]
        request = driver.send(history).request
        assert alternates(request) and turns[0] in shown(request) and tokens(request) < 10_500


@pytest.mark.parametrize("limit", ["window", "budget"])
def test_schemas_that_take_most_of_the_room_do_not_bring_a_compaction_on_every_step(limit):
    schema = {"type": "object", "properties": {}}
    tools = [
        StructuredTool(name=f"op_{n}", description=document(str(n), 400), args_schema=schema)
        for n in range(30)
    ]
    schemas = tokens([], list(map(convert_to_openai_tool, tools)))
    window, budget = (int(schemas / 0.78), None) if limit == "window" else (200_000, int(schemas / 0.68))
    pipeline = ContextPipeline(
        window, tools=[*tools, recall_context], config=ContextConfig(optimal_budget=budget)
    )
    history = [HumanMessage("Survey the site."), *work(36, 220)]
    requests = [pipeline.invoke(history[:end]) for end in range(1, len(history) + 1, 2)]
    assert 0 < rewrites(requests) <= 12
    assert [request[-1].text for request in requests] == [message.text for message in history[::2]]


@each_entry
def test_the_summariser_is_called_when_a_promise_would_go_and_sees_the_user_whole(entry):
    complaint = f"Mon compteur est en panne. {document('plainte', 250)} Rappelez-moi vendredi."
    history = exchange(complaint, [], f"{DETAIL}\nUn technicien passera jeudi, sans frais.\n{LOG}")
    for number in range(12):
        history += exchange(f"Et le point {number} ?", [], document(f"point {number}", 400))
    summarizer = numbered()
    driver = Driver(entry, model_limit=5_000, tools=[], summarizer=summarizer)
    request = driver.send([*history, HumanMessage("Merci.")]).request
    asked = shown(summarizer.requests[0])
    assert complaint in asked and "passera jeudi" in asked and "language" in asked
    assert "Edition" in shown(request) and alternates(request)


def test_the_summariser_is_not_called_for_reading_that_can_be_recalled():
    summarizer = numbered()
    after_work([], summarizer=summarizer)
    assert not summarizer.requests
