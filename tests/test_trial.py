"""`context-eng trial`, with a real client and stand-in models on loopback."""

import json
import re
import stat
from pathlib import Path

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from langchain_context_eng.review.trial.actions import action_in
from langchain_context_eng.review.trial.intervals import difference, share

from .command import ESCAPES, context_eng, provider_as_openai, saved
from .providers import Provider, Reply
from .support import call, prose

JOURNAL = Path("context-eng-trial.jsonl")
MOTTO = "slow herons wade at dusk"


@pytest.fixture(autouse=True)
def job(tmp_path, monkeypatch):
    """The motto lies deep in the first result, in words that no record would pick out."""
    monkeypatch.chdir(tmp_path)
    messages = [SystemMessage("You are a printer."), HumanMessage("Read the pages, then print the banner.")]
    for n in range(16):
        text = f"{prose(300, n)} {MOTTO if n == 0 else ''} {prose(300, 50 + n)}"
        messages += [call("read_page", f"c{n}", page=n), ToolMessage(text, tool_call_id=f"c{n}")]
    saved(tmp_path / "job.json", [*messages, AIMessage("Done.")])


@pytest.fixture
def serving(monkeypatch):
    providers = []

    def serve(script, **options):
        providers.append(Provider("openai", script=script, **options).__enter__())
        provider_as_openai(providers[-1], monkeypatch)
        return providers[-1]

    yield serve
    for provider in providers:
        provider.__exit__(None, None, None)


def trial(*arguments, samples=4, stdin=None):
    model = ("--model", "openai:gpt-4.1-mini", "--model-option", "max_retries=0")
    return context_eng(
        "trial", "job.json", *model, "--budget", "4k", "--samples", samples, *arguments, stdin=stdin
    )


def outcome(*arguments, **options):
    ran = trial("--yes", "--format", "json", *arguments, **options)
    assert ran.status == 0, ran.err
    return json.loads(ran.out)


def agreement(data, measure="same_detail"):
    return {name: estimate["value"] for name, estimate in data["agreement"][measure].items()}


def offers_recall(body):
    return "recall_context" in [tool["function"]["name"] for tool in body["tools"]]


def needs_nothing(body):
    return Reply(calls=[("read_page", {"page": 99})])


def guesses(body):
    return Reply(calls=[("print_banner", {"text": MOTTO if MOTTO in str(body) else "a guess"})])


def looks_up(body):
    if MOTTO in str(body):
        return guesses(body)
    last = body["messages"][-1]["content"]
    listed = re.search(r"(h\d+) tool read_page", last)
    return Reply(calls=[("recall_context", {"handle": listed[1] if listed else "index"})])


def test_a_model_that_needs_no_hidden_text_agrees_and_the_cost_is_its_usage(serving):
    provider = serving(needs_nothing)
    data = outcome()
    assert (agreement(data), data["differing"]) == ({"view": 1, "itself": 1, "difference": 0}, [])
    assert data["agreement"]["same_detail"]["view"]["low"] == pytest.approx(0.51, abs=0.01)
    assert (len(provider.requests), provider.rejections) == (12, [])
    for number, arm in enumerate(("whole", "again", "view")):
        usage, spend = provider.usage[number::3], data["spend"][arm]
        sent, written, cached, _ = map(sum, zip(*usage, strict=True))
        assert (spend["input_tokens"], spend["output_tokens"], spend["cached_tokens"]) == (
            sent,
            written,
            cached,
        )
        assert spend["dollars"] == pytest.approx((0.4 * (sent - cached) + 0.1 * cached + 1.6 * written) / 1e6)
    for whole, again, view in zip(*[iter(provider.requests)] * 3, strict=True):
        assert whole == again and MOTTO in str(whole) and MOTTO not in str(view)
        assert (offers_recall(whole), offers_recall(view)) == (False, True)
        assert whole["tools"][0]["function"]["parameters"]["properties"] == {"page": {"type": "integer"}}


def test_a_model_that_guesses_at_hidden_text_differs_and_the_steps_are_shown(serving):
    serving(guesses)
    data = outcome()
    assert agreement(data) == {"view": 0, "itself": 1, "difference": -1}
    assert agreement(data, "same_kind")["view"] == 1
    assert data["agreement"]["same_detail"]["difference"]["high"] < 0
    first = data["differing"][0]
    assert (
        f"- job.json: messages[{first['index']}]\n"
        f'  - whole, twice: print_banner({{"text": "{MOTTO}"}})\n'
        '  - view: print_banner({"text": "a guess"})\n'
    ) in trial().out


def test_a_model_that_searches_is_served_and_agrees(serving):
    search = Reply(calls=[("recall_context", {"query": "herons"})])
    provider = serving(lambda body: guesses(body) if MOTTO in str(body) else search)
    data = outcome()
    assert (agreement(data)["view"], data["look_ups"], provider.rejections) == (1, 4, [])
    view, after = (request["messages"] for request in provider.requests[2:4])
    assert after[: len(view)] == view and MOTTO in after[-1]["content"]


def test_a_model_that_looks_it_up_is_served_and_agrees(serving):
    provider = serving(looks_up)
    data = outcome()
    assert (agreement(data)["view"], data["look_ups"], data["spend"]["view"]["calls"]) == (1, 8, 12)
    assert provider.rejections == []
    assert outcome() == data and len(provider.requests) == 20


@pytest.mark.parametrize("arguments", [{"handle": "h1"}, {"offset": "far"}, {"thread_id": "other"}])
def test_bad_look_ups_get_an_error_and_come_to_an_end(serving, arguments):
    provider = serving(
        lambda body: Reply(calls=[("recall_context", arguments)]) if offers_recall(body) else "OK"
    )
    (step,) = outcome(samples=1)["differing"]
    assert step["view"] == "no action: it was still looking things up"
    assert (len(provider.requests), provider.rejections) == (7, [])


def test_a_models_own_variation_shows_in_the_baseline(serving):
    provider = serving(lambda body: f"The answer is {len(provider.requests)}.")
    assert agreement(outcome()) == {"view": 0, "itself": 0, "difference": 0}


def test_it_states_the_cost_and_spends_only_if_told_to(serving):
    provider = serving(needs_nothing)
    declined = trial(stdin="n\n")
    assert (declined.status, trial(stdin="").status) == (1, 130)
    assert provider.requests == [] and not JOURNAL.exists()
    stated = re.search(r"in 12 calls, with about ([\d,]+) input .*: \$0.0\d at list prices", declined.err)
    assert trial(stdin="y\n").status == 0
    assert int(stated[1].replace(",", "")) == pytest.approx(sum(u.input for u in provider.usage), rel=0.2)
    assert stat.S_IMODE(JOURNAL.stat().st_mode) == 0o600


def test_it_resumes_and_pays_for_no_reply_twice(serving):
    provider = serving([*[needs_nothing] * 5, Reply("Overloaded", status=503), needs_nothing])
    stopped = trial("--yes")
    assert stopped.status == 2 and "Overloaded" in stopped.err and "the same command goes on" in stopped.err
    JOURNAL.write_bytes(JOURNAL.read_bytes()[:-20])
    assert "in 8 calls" in trial("--yes").err
    assert "nothing is sent" in trial().err
    assert "in 6 calls" in trial("--yes", samples=6).err
    assert len(provider.usage) == 1 + 18
    assert "in 12 calls" in trial("--model-option", "temperature=1", stdin="n\n").err


def test_a_rejected_view_differs_and_a_rejected_history_is_skipped(serving):
    rejection = Reply("Not this one", status=400)
    serving([rejection, *[needs_nothing] * 2, rejection, needs_nothing])
    data = outcome()
    assert (data["steps_tried"], len(data["skipped"]), len(data["differing"])) == (3, 1, 1)
    assert "Not this one" in data["differing"][0]["view"]


@pytest.mark.parametrize("reply", [Reply("Unknown parameter", status=400), Reply("", finish="length")])
def test_a_model_that_never_acts_is_an_error_and_no_agreement(serving, reply):
    provider = serving([reply])
    ran = trial("--yes", samples=8)
    assert (ran.status, ran.out, len(provider.requests)) == (2, "", 3)
    assert "the whole history got no action" in ran.err


def test_histories_beyond_the_window_are_left_out_and_counted(serving):
    provider = serving(needs_nothing, window=7_000)
    data = outcome("--model", "openai:local", "--model-limit", "7k", samples=30)
    assert data["steps_too_long"] > 0 and provider.rejections == []
    assert data["steps_tried"] + data["steps_too_long"] == data["steps_after_compaction"]
    assert data["spend"]["view"]["unpriced_calls"] == data["steps_tried"]


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_a_reply_cannot_steer_the_terminal(serving, form):
    serving(lambda body: ESCAPES if offers_recall(body) else "Fine.")
    ran = trial("--yes", "--format", form, samples=1)
    assert "title" in ran.out and all(line.isprintable() for line in ran.out.split("\n"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--budget 100k", "nothing is compacted"),
        ("--model openai:local", "--model-limit is required"),
        ("--model-option temperature", "NAME=VALUE"),
        ("--journal log.jsonl", "not the journal of a trial"),
        ("-", "--yes"),
    ],
)
def test_mistakes_are_named_before_anything_is_sent(serving, arguments, cause):
    provider, line = serving(needs_nothing), '{"role": "user", "content": "Hi"}\n'
    Path("log.jsonl").write_text(line)
    ran = trial(*arguments.split())
    assert (ran.status, provider.requests, Path("log.jsonl").read_text()) == (2, [], line)
    assert cause in ran.err


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("The server listens on port 8080.", "Our server listens on the port 8080!", True),
        ("The server listens on port 8080.", "The server listens on port 8081.", False),
        ("Your name is Alice.", "Your name is Bob.", False),
        ("Yes.", "No.", False),
        ("<think>Hm, 7.</think>Yes.", "yes", True),
    ],
)
def test_replies_agree_by_their_words_and_figures(one, other, same):
    assert action_in(AIMessage(one), "").is_same(action_in(AIMessage(other), "")) == same


def test_intervals_have_their_textbook_values():
    wilson = share([True] * 81 + [False] * 182)
    assert (wilson.low, wilson.high) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    # In a large sample it comes to Wald's: -0.04 give or take 1.96 * sqrt(236 - 64**2 / 1600) / 1600.
    paired = difference([False] * 150 + [True] * 1450, [True] * 150 + [False] * 86 + [True] * 1364)
    assert (paired.value, paired.low, paired.high) == pytest.approx((-0.04, -0.0587, -0.0213), abs=1e-4)


def test_claude_takes_the_requests_and_its_look_ups():
    def script(body):
        asked = "recall_context" in str(body["tools"]) and "index" not in str(body["messages"][-2])
        return Reply(calls=[("recall_context", {"handle": "index"})]) if asked else needs_nothing(body)

    with Provider("anthropic", script=script) as provider:
        options = [f"base_url={provider.url}", "api_key=unused", "max_tokens=500"]
        arguments = [word for option in options for word in ("--model-option", option)]
        data = outcome(
            "--model", "anthropic:claude-haiku-4-5", "--model-limit", "100k", *arguments, samples=2
        )
    assert (agreement(data)["view"], data["look_ups"], provider.rejections) == (1, 2, [])
    assert data["spend"]["view"]["dollars"] > 0 and "unused" not in JOURNAL.read_text()
