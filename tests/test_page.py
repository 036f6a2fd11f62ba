"""The HTML page, as a browser builds it, and what Jupyter shows."""

import re
import shutil

import pytest
from IPython.core.formatters import DisplayFormatter
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from playwright.sync_api import sync_playwright

from langchain_context_eng import (
    ContextEventCollector,
    ContextTelemetry,
    explain_context,
    review_context,
    review_page,
)

from .command import ESCAPES, context_eng, saved
from .support import (
    Scripted,
    ask,
    build_agent,
    call,
    contents_of,
    history,
    job,
    prose,
    read_file,
    thread,
    tokens,
    write_file,
)

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
MARKUP = "</script><!--</title></pre></svg><script>document.title='ran'</script>"
MARKUP += "<img src=x onerror=alert(1)>{{ 6 * 7 }}"


def charts(page):
    """The tokens of each request, as saved and as managed."""
    drawn = re.findall(r"<svg.*?</svg>", page, re.DOTALL)
    return [[int(n.replace(",", "")) for n in re.findall(r"Request \d+: ([\d,]+)", each)] for each in drawn]


def test_the_charts_match_a_real_agent():
    model, events = Scripted(script=job(30)), ContextEventCollector()
    agent, _ = build_agent("middleware", model, model_limit=6_000)
    messages = ask(agent, "Go.", thread(callbacks=[events]))
    tools = [read_file, write_file]
    page = review_page(messages, tools, 6_000)
    whole, managed = charts(page)
    assert managed == [tokens(request, model.bound[0]) for request in model.requests]
    assert len(whole) == 31 and whole[-1] == tokens(messages[:-1], map(convert_to_openai_tool, tools)) > 6_000
    assert (
        page.count('class="compaction"') == page.count('class="cache-break"') == len(events.compactions) > 0
    )
    assert "CE101" in page and "left out" in page


def test_a_fall_in_reported_cache_reads_is_marked():
    messages = []
    for read in (0, 2_000, 2_100, 0, 2_300):
        usage = {"input_tokens": 2_400, "output_tokens": 1, "total_tokens": 2_401}
        details = {"input_token_details": {"cache_read": read}}
        messages += [HumanMessage("More."), AIMessage("Here.", usage_metadata=usage | details)]
    page = review_page(messages)
    assert page.count('class="cache-break"') == 1 and "fell from 2,100 to 0" in page


@pytest.mark.parametrize(
    "messages",
    [
        [HumanMessage("")],
        [AIMessage("Hi")],
        [SystemMessage("Be brief.")],
        [ToolMessage("x", tool_call_id="a")],
    ],
)
def test_the_smallest_conversations_have_a_page(messages):
    assert list(map(len, charts(review_page(messages)))) == [1, 1]


def test_a_request_that_cannot_fit_is_shown_as_refused():
    page = review_page([SystemMessage(prose(2_000)), *history(2)], model_limit=1_000)
    assert page.count("step refused") == 3 and "cannot shrink" in page


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="messages is empty"):
        review_page([])
    with pytest.raises(ValueError, match="model_limit"):
        review_page(["Hi"], model_limit=0)


def test_the_page_grows_linearly():
    small, large = (len(review_page(history(steps, 60), model_limit=6_000)) for steps in (100, 400))
    assert large < 4.4 * small


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page, which must raise no error and load nothing else."""
    tab, problems, path = browser.new_page(), [], tmp_path / "visited.html"
    tab.on("pageerror", lambda error: problems.append(error))
    tab.on("console", lambda message: problems.append(message.text))
    tab.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))

    def opened(html):
        path.write_text(html, encoding="utf-8")
        tab.goto(path.as_uri())
        return tab

    yield opened
    tab.close()
    assert not problems


def test_in_a_browser_each_request_reads_as_the_model_saw_it(visit):
    model = Scripted(script=job(20))
    agent, _ = build_agent("middleware", model, model_limit=4_000)
    ask(agent, "Go.")
    tab = visit(review_page(agent.get_state_history(thread()), model_limit=4_000))
    assert tab.get_by_role("heading", name="As sent").count() == 1
    for request in reversed(model.requests):
        texts = tab.locator(".turn > pre").all_text_contents()
        assert len(texts) == len(request)
        assert all(text.startswith(message.text) for text, message in zip(texts, request, strict=True))
        tab.get_by_label("Previous request").dispatch_event("click")
    tab.locator(".sent .step").nth(7).click()
    assert tab.get_by_label("Request", exact=True).input_value() == "8"


def test_in_a_browser_a_search_finds_a_messages_life(visit):
    messages, text = history(120, 100), " ".join(contents_of("src/module_1.py", 100).split()[50:65])
    explained = explain_context(messages, text, model_limit=4_000)
    first, last = explained.shown_in[0], explained.shown_in[-1]
    tab = visit(review_page(messages, model_limit=4_000))
    rows = tab.locator(".rows .life")
    assert rows.count() == 200
    tab.get_by_role("button", name="Show more").click()
    assert rows.count() > len(messages)

    tab.get_by_role("searchbox").fill(text.upper())
    assert (
        tab.locator(".found").text_content()
        == f"In 1 message. Requests that showed it: {first}–{last}, of 121."
    )
    assert rows.count() == 1 and "does not show the text" in tab.locator(".about").text_content()
    rows.locator("summary").click()
    assert explained.holders[0].stages[1].reason in rows.locator("li").nth(1).text_content()
    rows.locator(".whole").click()
    assert first <= int(tab.get_by_label("Request", exact=True).input_value()) <= last
    assert tab.locator(".request mark").all_text_contents() == [text]
    tab.get_by_role("searchbox").fill("[(.*")
    assert tab.locator(".found").text_content() == "Nothing holds it."


def test_in_a_browser_conversation_text_stays_text(visit, tmp_path):
    text, page = MARKUP + ESCAPES, tmp_path / "page.html"
    messages = [*history(12), call(text, "a", text, path=text), ToolMessage(text * 50, tool_call_id="a")]
    files = [
        saved(tmp_path / "<i>.json", messages, tools=[{"name": text}]),
        saved(tmp_path / "b.json", ["Hi"]),
    ]
    assert (
        context_eng("lint", *files, "--model-limit", "8k", "--fail-on", "never", "--html", page).status == 0
    )
    tab = visit(page.read_text(encoding="utf-8"))
    tab.get_by_role("searchbox").first.fill("<img src")
    tab.locator(".rows summary").first.click()
    built = tab.content()
    assert list(map(len, charts(built))) == [14, 14, 1, 1]
    assert MARKUP in tab.locator(".request").first.text_content() and "\\x1b" in built and "\x1b" not in built
    assert "&lt;i&gt;.json</h1>" in built and tab.title() != "ran"
    assert tab.locator("img, link, iframe").count() == 0 and tab.locator("script").count() == 3


def test_jupyter_shows_tables():
    def shown(value):
        return DisplayFormatter().format(value)[0]["text/markdown"]

    assert "| Tool output |" in shown(review_context(history(3), [read_file]))
    telemetry = shown(ContextTelemetry(requests=1_200, input_tokens=100, cache_read_tokens=80))
    assert "| Requests | 1,200 |" in telemetry and "| Read from the cache | 80% |" in telemetry
    assert "| Compactions | 0 |" in telemetry and "cache" not in shown(ContextTelemetry())
