"""`context-eng lint`, `replay`, `compact` and `demo`."""

import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from click import unstyle
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, convert_to_messages
from markdown_it import MarkdownIt

from langchain_context_eng import load_conversation
from langchain_context_eng.review.demo.job import CAUSE
from langchain_context_eng.review.demo.script import investigate

from .command import ESCAPES, INSTALLED, context_eng, provider_as_openai, saved
from .providers import Provider, Reply
from .shared import SHARED, needs_shared, needs_vocabulary
from .support import TASK, assert_valid, call, history, tokens

TOOL = {
    "name": "read_file",
    "description": "Moves to the place of one file on the disk.",
    "input_schema": {"type": "object"},
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    saved(Path("job.json"), [*history(20), AIMessage("Done.")])
    saved(Path("broken.json"), [*history(2), ToolMessage("Stray", tool_call_id="x"), call("search", "y")])
    Path("tools.json").write_text(json.dumps([TOOL]))
    Path("bad.json").write_text('{"messages": [')


def codes(*arguments):
    ran = context_eng("lint", "--format", "json", *arguments)
    return {finding["code"] for file in json.loads(ran.out)["files"] for finding in file["findings"]}


def test_findings_give_code_place_and_fix():
    status, out, _ = context_eng("lint", "job.json", "broken.json")
    assert status == 1
    assert unstyle(out).startswith(
        "CE001 critical: tool result 'x' has no matching call\n"
        "  at broken.json: messages[5] (tool)\n  fix: drop this result"
    )
    assert out.endswith("2 findings in 2 conversations: 2 critical.\n")
    assert context_eng("lint", "job.json")[:2] == (0, "No findings in 1 conversation.\n")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--select CE0", {"CE001", "CE002"}),
        ("--select ce001,CE302", {"CE001", "CE302"}),
        ("--ignore CE3 --ignore CE002", {"CE001"}),
        ("--select CE001 --ignore CE0", {"CE001"}),
        ("--select CE0 --ignore CE0", set()),
    ],
)
def test_codes_are_chosen_by_prefix(options, expected):
    assert codes("broken.json", "--tools", "tools.json", *options.split()) == expected


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("broken.json --fail-on never", 0),
        ("broken.json --ignore CE0", 0),
        ("job.json --model-limit 4k --fail-on critical", 1),
        ("job.json --tools tools.json --select CE302", 0),
        ("job.json --tools tools.json --select CE302 --fail-on info", 1),
    ],
)
def test_exit_status(arguments, status):
    assert context_eng("lint", *arguments.split()).status == status


def test_a_bad_file_does_not_hide_the_others():
    status, out, err = context_eng("lint", "bad.json", "broken.json", "--format", "json")
    assert status == 2 and "bad.json: line 1: not valid JSON" in err
    assert [file["file"] for file in json.loads(out)["files"]] == ["broken.json"]


def test_given_tools_replace_their_namesakes():
    saved(
        Path("own.json"), history(1), tools=[{**TOOL, "description": "Returns the whole text of one file."}]
    )
    assert codes("own.json", "--tools", "tools.json") == {"CE302"}


def test_a_judge_that_fails_is_an_error_whatever_is_selected(monkeypatch):
    with Provider("openai", script=[Reply(status=401)]) as provider:
        provider_as_openai(provider, monkeypatch)
        ran = context_eng("lint", "job.json", "--judge", "openai:gpt-4.1-mini", "--select", "CE5")
    assert provider.requests and ran.status == 2 and "failed" in ran.err


@pytest.mark.parametrize("command", ["lint", "replay --policy unmanaged", "compact"])
def test_standard_input(command):
    ran = context_eng(*command.split(), stdin=Path("job.json").read_bytes())
    assert ran.status == 0 and ran.out
    assert unstyle(context_eng(*command.split(), stdin=b"").err).endswith(": the file is empty\n")


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("lnit", "lnit"),
        ("lint missing.json", "missing.json: No such file"),
        ("lint .", "directory"),
        ("lint job.json --select E5", "--select"),
        ("lint job.json --model-limit 0", "--model-limit"),
        ("lint job.json --tools job.json", "job.json"),
        ("lint job.json --tiktoken nothing", "--tiktoken"),
        ("lint --html job.json broken.json", "must end in .html"),
        ("lint job.json --html gone/page.html", "no folder"),
        ("replay bad.json", "bad.json: line 1"),
        ("replay job.json --policy best", "one of context-eng"),
        ("replay job.json --policy trim@lots", "'lots'"),
        ("replay job.json --policy trim@9m", "over the window"),
        ("replay job.json --policy no_such_module:build", "cannot import"),
        ("replay job.json --policy os:sep", "AgentMiddleware"),
        ("replay job.json --cache-read nan", "cache_read"),
        ("compact job.json --model-limit 20", "cannot shrink"),
        ("demo --model nobody:nothing", "nobody"),
    ],
)
def test_errors_take_one_line(arguments, named):
    status, _, err = context_eng(*arguments.split())
    assert status == 2 and named in err and len(re.findall("(?m)^(?!Read ).+", err)) == 1


def test_traceback_on_request():
    with pytest.raises(ValueError, match="not valid JSON"):
        context_eng("--traceback", "compact", "bad.json")


@pytest.mark.parametrize(
    "command",
    [
        *(f"lint --format {form}" for form in ("text", "markdown", "json")),
        *(f"replay --per-file --policy unmanaged --format {form}" for form in ("text", "markdown", "json")),
        "compact",
    ],
)
def test_conversation_text_cannot_steer_a_terminal_or_act_as_markup(command):
    text = f"<img src=x>|[a](b)`{ESCAPES}"
    messages = [
        HumanMessage(text),
        call(text[:-1], text),
        AIMessage(text),
        ToolMessage(text, tool_call_id="z"),
    ]
    name = "<b>|\x1b[2J.json" if os.name == "posix" else "odd.json"
    tools = [{**TOOL, "name": text[:-1]}]  # pydantic takes no lone surrogate in a tool's name
    _, out, err = context_eng(*command.split(), saved(Path(name), messages, tools=tools))
    shown = re.sub(r"\x1b\[(0|1|3\d)m", "", out + err)  # our own colours
    assert re.search(r"\\x1b|\\u001b", shown) and shown.replace("\n", "").isprintable()
    if "markdown" in command:
        assert not re.search("<(img|b|a)[ >]", MarkdownIt().enable("table").render(out))


def test_replay_compares_policies():
    Path("my_policies.py").write_text(
        "from langchain.agents.middleware import ModelCallLimitMiddleware\n"
        "def build(model, summarizer, window):\n"
        "    return ModelCallLimitMiddleware(run_limit=3, exit_behavior='error')\n"
    )
    names = ["unmanaged", "context-eng", "context-eng@2k", "my_policies:build"]
    options = ["--model-limit=8k", "--format=json", *(f"--policy={name}" for name in names)]
    status, out, err = context_eng("replay", "job.json", *options)
    unmanaged, default, tight, own = (result["total"] for result in json.loads(out))
    assert status == 0 and unmanaged["faults"]["over the window"] and not default["faults"]
    assert tight["tokens_per_request"] < default["tokens_per_request"] < unmanaged["tokens_per_request"]
    assert own["errors"] and "my_policies:build stopped in job.json" in err


def test_replay_shows_every_built_in_policy_by_default():
    out = context_eng("replay", "broken.json").out
    rows = re.findall(r"^(\S+) .* 0$", out, re.MULTILINE)
    assert rows == ["context-eng", "unmanaged", "trim", "editing", "summarization"]


def compacted(*arguments):
    return load_conversation(io.BytesIO(context_eng("compact", *arguments).out.encode()))


@pytest.mark.parametrize("form", ["openai", "langchain"])
def test_compact_writes_a_valid_request_that_fits(form):
    sent = compacted("job.json", "--model-limit", "4,000", "--format", form)
    assert_valid(sent.messages)
    assert tokens(sent.messages, sent.tools) < 4_000 and sent.messages[0].text == TASK
    assert [tool["function"]["name"] for tool in sent.tools] == ["recall_context"]
    assert_valid(compacted("broken.json", "--format", form).messages)


def test_compact_without_recall_hides_only_what_it_must():
    whole = compacted("job.json", "--no-recall")
    assert tokens(whole.messages) == tokens(load_conversation("job.json").messages) and not whole.tools
    assert tokens(compacted("job.json", "--no-recall", "--budget", "3k").messages) < 3_000


@needs_shared
@needs_vocabulary
def test_real_files_compact_into_requests_that_lint_accepts():
    for path in (SHARED / "transcripts" / "saved").iterdir():
        request = context_eng("compact", path, "--model-limit", "32k", "--tiktoken", "gpt-4o").out
        # A system message just before the first reply stays, since no model is known by then.
        ran = context_eng("lint", "--select", "CE0", "--ignore", "CE007", stdin=request)
        assert ran.status == 0, (path.name, ran)


def figure(out, name):
    row = re.search(rf"^{name} +([\d,]+) +([\d,]+)", out, re.MULTILINE)
    return [int(each.replace(",", "")) for each in row.groups()]


def test_demo_recalls_what_was_hidden():
    status, out, err = context_eng("demo", "--save", "demo.json", "--html", "demo.html")
    assert (status, err) == (0, "") and "answer quotes the right line" in out
    unmanaged, managed = figure(out, "Largest request")
    assert unmanaged > 3 * 16_000 > 3 * managed
    assert re.search(r"in (\d+) of \1 requests", out)
    *_, asked, recalled, answer = load_conversation("demo.json").messages
    assert asked.tool_calls[0]["name"] == "recall_context" and CAUSE in recalled.text and CAUSE in answer.text
    assert asked.tool_calls[0]["args"]["query"] in out
    assert "<svg" in Path("demo.html").read_text(encoding="utf-8")


def test_demo_with_a_real_client(monkeypatch):
    def script(body):
        reply = investigate(convert_to_messages(body["messages"]))
        return Reply(reply.text, [(each["name"], each["args"]) for each in reply.tool_calls])

    with Provider("openai", window=16_000, script=script) as provider:
        provider_as_openai(provider, monkeypatch)
        status, out, _ = context_eng("demo", "--model", "openai:gpt-4.1-mini")
    assert status == 0 and not provider.rejections and "answer quotes the right line" in out
    assert f"of {len(provider.requests)} requests" in out
    assert figure(out, "Tokens sent")[1] == pytest.approx(sum(each.input for each in provider.usage), rel=0.2)


def test_demo_reports_a_wrong_answer_as_it_is(monkeypatch):
    with Provider("openai", script=["No idea.\x1b[2J"]) as provider:
        provider_as_openai(provider, monkeypatch)
        out = context_eng("demo", "--model", "openai:gpt-4.1-mini").out
    assert "does not quote" in out and "0 calls to recall_context" in out and "No idea.\\x1b[2J" in out


@pytest.mark.parametrize(
    ("arguments", "unwanted"), [("--help", "langchain_core"), ("lint job.json", "langgraph.graph")]
)
def test_the_installed_command_imports_only_what_it_needs(arguments, unwanted):
    environment = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    ran = subprocess.run([INSTALLED, *arguments.split()], capture_output=True, text=True, env=environment)
    assert ran.returncode == 0 and "click" in ran.stderr and unwanted not in ran.stderr


def test_a_closed_pipe_ends_the_command_quietly():
    with subprocess.Popen([INSTALLED, "lint", "job.json"], stdout=-1, stderr=-1) as command:
        command.stdout.close()
        assert command.stderr.read().splitlines()[1:] == []  # after the line that says what was read


@pytest.mark.parametrize("command", ["lint", "replay", "compact"])
def test_each_command_says_what_it_read(command, tmp_path):
    path = saved(
        tmp_path / "run.json", history(3), tools=[{"name": "read_file"}], other=[{"role": "user"}] * 9
    )
    err = context_eng(command, path, *["--policy", "unmanaged"] * (command == "replay")).err
    assert err.startswith(
        f"Read {path} as messages: 7 messages, 3 calls, 1 tool.\n  note: left out the 9 messages at other\n"
    )


def test_each_conversation_of_a_file_is_checked():
    lines = '{"messages": [["user", "Hi"]]}\n{"messages": [["user", "Ho"], ["tool", "stray"]]}'
    status, out, err = context_eng("lint", stdin=lines)
    assert status == 1 and "(line 2): messages[1]" in out and "2 conversations, 3 messages" in err
    assert "takes one conversation" in context_eng("compact", stdin=lines).err
