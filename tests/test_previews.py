"""A result too large to show gets a preview that says what is in it, and where."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import HumanMessage, ToolMessage

from langchain_context_eng import recall
from langchain_context_eng.history.previews import preview
from langchain_context_eng.tokens.counter import DEFAULT_COUNTER as COUNTER

from .promises import Driver
from .support import HANDLE, call, each_entry, prose, tokens

ORDERS = [
    {"id": f"ord-{n}", "state": "held" if n == 777 else ("paid", "open")[n % 2], "buyer": f"Firm {n}"}
    for n in range(3_000)
]
ORDERS[1_500]["buyer"] = "Quillon Ltd"


def table(separator, rule=""):
    rows = [separator.join(order.values()) for order in ORDERS]
    return "\n".join([separator.join(ORDERS[0]), *filter(None, [rule]), *rows])


FORMS = {
    "json": (json.dumps({"next": None, "orders": ORDERS}), ".orders: array of 3,000 items"),
    "indented": (json.dumps(ORDERS, indent=2), "JSON: array of 3,000 items"),
    "by id": (json.dumps({order["id"]: order for order in ORDERS}), "JSON: object of 3,000 keys"),
    "lines": ("\n".join(map(json.dumps, ORDERS)), "JSON Lines: array of 3,000 items"),
    "csv": (table(","), "Table of 3,000 rows. Columns: id, state, buyer"),
    "tsv": (table("\t"), "Table of 3,000 rows"),
    "markdown": (table(" | ", "--- | --- | ---"), "Table of 3,000 rows"),
}


def log(lines, special):
    usual = "2026-03-01 10:00:00,120 INFO batch {} done, errors=0, 0 failed"
    return "\n".join(special.get(n) or usual.format(n) for n in range(lines))


def assert_verbatim(shown, text):
    start, *pieces = re.split(r"\n?\[At offset (\d+)[^\]]*:\]\n", shown)
    head, offset = re.match(r"(.*?)\n?\[Shortened, the rest from offset (\d+)\.\]", start, re.S).groups()
    assert text[: int(offset)].rstrip("\n") == head.rstrip("\n")
    for at, part in zip(pieces[::2], pieces[1::2], strict=True):
        assert text.startswith(part, int(at))


@pytest.mark.parametrize(("text", "shape"), FORMS.values(), ids=FORMS)
def test_data_is_described_with_exact_counts_and_the_match_is_shown(text, shape):
    shown = preview(text, 700, COUNTER, "What did Quillon order?")
    assert shape in shown and re.search(r'paid"? ×1,500, "?open"? ×1,499, "?held"? ×1\b', shown)
    assert "Quillon Ltd" in shown and "ord-1500" in shown and COUNTER.text(shown) <= 700
    assert_verbatim(shown, text)


@pytest.mark.parametrize(
    "failure",
    [
        "2026-03-01 10:00:00,120 ERROR disk is full",
        "KeyError: 'region'",
        "src/a.rs: error[E0308]: mismatched types",
        'ts=1 level=error msg="no quorum"',
        '{"level":"fatal","msg":"no quorum"}',
        "connect to db: Connection refused",
    ],
)
def test_a_rare_failure_is_shown_and_a_common_one_counted(failure):
    retries = {n: f"2026-03-01 10:00:00,{n % 999} WARN retry {n} timed out" for n in range(900, 2_900, 20)}
    text = log(4_000, {**retries, 2_010: failure})
    shown = preview(text, 600, COUNTER)
    assert failure in shown and shown.count("timed out") == 1 and "one of at least 100 like it" in shown
    assert shown.count("[At offset") == 3 and "Table" not in shown
    assert_verbatim(shown, text)


def test_a_failure_is_not_drowned_by_lines_that_report_none():
    assert "disk is full" in preview(log(60_000, {30_001: "ERROR disk is full"}), 300, COUNTER)


@pytest.mark.parametrize(
    ("task", "needle"),
    [("When are refunds issued?", "A refund is issued on day nine."), ("退款需要几天？", "退款需要九天。")],
)
def test_prose_shows_what_matches_the_task(task, needle):
    text = f"İİİİ {prose(9_000)} {needle} {prose(9_000, 1)}"
    assert needle in preview(text, 400, COUNTER, task) and needle not in preview(text, 400, COUNTER)


PIECES = [
    "[",
    "{",
    '"a":',
    "}",
    "]",
    ",",
    "\n",
    "\t",
    "|",
    " ",
    "ERROR ",
    "x" * 900,
    "漢字",
    "İ",
    "\0",
    "\ud800",
]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*PIECES, " 4111 1111 1111 1234 is it "]), min_size=1), st.integers(30, 400))
def test_any_text_fits_and_no_number_is_cut(pieces, room):
    text = "".join(pieces) * 150
    shown = preview(text, room, COUNTER, "is 1234 an ERROR")
    assert COUNTER.text(shown) <= room
    assert "1111" not in re.sub(r"offset \d+|4111 1111 1111 1234", "", shown)
    assert shown == text or assert_verbatim(shown, text) is None


def test_deep_nesting_is_no_error():
    assert "Shortened" in preview("[" * 200_000, 100, COUNTER)


@each_entry
def test_the_model_gets_the_preview_and_can_read_on_from_its_offsets(entry):
    result = ToolMessage(FORMS["lines"][0], tool_call_id="a")
    given = [HumanMessage("What did Quillon order?"), call("list_orders", "a"), result]
    request = Driver(entry, model_limit=6_000).send(given).request
    shown = request[-1].text
    assert "array of 3,000 items" in shown and tokens(request) < 6_000
    offset, line = re.search(r"\[At offset (\d+):]\n(.*Quillon.*)", shown).groups()
    assert recall(given, HANDLE.search(shown)[0], int(offset)).startswith(line)
