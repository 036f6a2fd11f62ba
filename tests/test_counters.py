import base64
import json
import subprocess
import sys

import pytest
import tiktoken
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.messages.utils import count_tokens_approximately

from langchain_context_eng import TiktokenCounter, TokenCounter, estimate_tokens
from langchain_context_eng.tokens.counter import DEFAULT_COUNTER, as_counter

from .media import encoded, pdf, png, wav
from .shared import RUNS, load_run, needs_shared, needs_vocabulary
from .texts import HARD_TEXTS, UNFAMILIAR_TEXTS

PROSE = "The committee met on Tuesday and agreed to publish the report. " * 20
SEALED = base64.b64encode(bytes(range(256)) * 40).decode()
BOTH = pytest.mark.parametrize(
    "counter", [DEFAULT_COUNTER, pytest.param(TiktokenCounter(), marks=needs_vocabulary)]
)


def exact(text):
    return len(tiktoken.get_encoding("o200k_base").encode_ordinary(text))


def price(block, counter=DEFAULT_COUNTER):
    return counter.message(HumanMessage([block])) - counter.message(HumanMessage(""))


def function(properties):
    parameters = {"type": "object", "properties": properties}
    return {"type": "function", "function": {"name": "f", "parameters": parameters}}


class TestEstimator:
    @needs_shared
    @needs_vocabulary
    @pytest.mark.parametrize("path", RUNS, ids=lambda path: path.stem)
    def test_is_near_on_a_recorded_run(self, path):
        messages, _ = load_run(path)
        truth = sum(map(as_counter(exact).message, messages))
        assert 0.93 <= sum(map(DEFAULT_COUNTER.message, messages)) / truth <= 1.1

    @needs_vocabulary
    @pytest.mark.parametrize("kind", HARD_TEXTS)
    def test_is_near_on_dense_text(self, kind):
        assert 0.75 <= DEFAULT_COUNTER.text(HARD_TEXTS[kind]) / exact(HARD_TEXTS[kind]) <= 1.35

    @needs_vocabulary
    @pytest.mark.parametrize("repeats", [1, 150])
    @pytest.mark.parametrize("kind", UNFAMILIAR_TEXTS)
    def test_errs_high_on_unfamiliar_text(self, kind, repeats):
        text = UNFAMILIAR_TEXTS[kind] + "\n"
        assert 0.97 <= DEFAULT_COUNTER.text(text * repeats) / (exact(text) * repeats) <= 1.8

    @needs_vocabulary
    @pytest.mark.parametrize("blank", [" ", "\n", "\t", "\r\n", " \n"])
    def test_whitespace_is_neither_free_nor_a_token_a_byte(self, blank):
        assert 0.4 * exact(blank * 4000) <= DEFAULT_COUNTER.text(blank * 4000) <= len(blank) * 2000

    @pytest.mark.parametrize("repeats", [30, 400, 512])
    def test_a_huge_text_is_sampled_all_through(self, repeats):
        part = PROSE * 4 + SEALED[:5000]
        assert DEFAULT_COUNTER.text(part * repeats) == pytest.approx(
            DEFAULT_COUNTER.text(part) * repeats, rel=0.1
        )

    @given(st.text(), st.text())
    def test_more_text_never_costs_less(self, text, more):
        assert DEFAULT_COUNTER.text(text + more) >= DEFAULT_COUNTER.text(text) >= bool(text)

    def test_the_rule_of_thumb_is_bytes_over_four(self):
        assert [estimate_tokens(text) for text in ("", "Hello, world!", "שלום", "\ud83d" * 4)] == [0, 3, 2, 3]

    def test_loads_no_tokenizer_or_media_reader(self):
        code = (
            "import sys; from langchain_context_eng import TiktokenCounter;"
            "from langchain_context_eng.tokens.counter import DEFAULT_COUNTER; DEFAULT_COUNTER.text('a');"
            "assert not {'tiktoken', 'pypdf', 'tinytag', 'imagesize'} & set(sys.modules)"
        )
        subprocess.run([sys.executable, "-c", code], check=True)


@BOTH
class TestMessages:
    @pytest.mark.parametrize("text", ["a\ud83d", "<|endoftext|><|im_start|>", " " * 2_000_000], ids=len)
    def test_awkward_text_is_counted(self, counter, text):
        assert counter.message(HumanMessage(text)) > counter.message(HumanMessage(""))

    def test_a_call_counts_once_however_many_copies_it_has(self, counter):
        args = {"body": {"lines": [PROSE]}}
        calls = [{"id": "1", "name": "write", "args": args}]
        raw = {"id": "1", "type": "function", "function": {"name": "write", "arguments": json.dumps(args)}}
        anthropic = {"type": "tool_use", "id": "1", "name": "write", "input": args}
        responses = {"type": "function_call", "call_id": "1", **raw["function"]}
        once = counter.message(AIMessage("", tool_calls=calls))
        assert once == pytest.approx(counter.text(PROSE), abs=20)
        assert (
            counter.message(AIMessage("", tool_calls=calls, additional_kwargs={"tool_calls": [raw]})) == once
        )
        assert counter.message(AIMessage([anthropic], tool_calls=calls)) == once
        assert counter.message(AIMessage([responses], tool_calls=calls)) == once
        assert counter.message(AIMessage([anthropic])) == once

    def test_an_artifact_is_not_counted(self, counter):
        result = ToolMessage("ok", tool_call_id="1", name="search", artifact=PROSE)
        assert counter.message(result) == counter.message(HumanMessage("ok"))

    @pytest.mark.parametrize(
        "block",
        [
            {"type": "thinking", "thinking": PROSE, "signature": SEALED},
            {"type": "reasoning", "reasoning": PROSE, "extras": {"signature": SEALED}},
            {
                "type": "reasoning",
                "summary": [{"type": "summary_text", "text": PROSE}],
                "encrypted_content": SEALED,
            },
            {"type": "reasoning_content", "reasoning_content": {"text": PROSE, "signature": SEALED}},
        ],
    )
    def test_reasoning_counts_by_its_text(self, counter, block):
        assert price(block, counter) == counter.text(PROSE)

    def test_reasoning_beside_the_content_counts_once(self, counter):
        beside = {"reasoning_content": PROSE}
        inside = [{"type": "reasoning", "reasoning": PROSE}]
        assert counter.message(AIMessage("", additional_kwargs=beside)) == 4 + counter.text(PROSE)
        assert counter.message(AIMessage(inside, additional_kwargs=beside)) == 4 + counter.text(PROSE)

    @pytest.mark.parametrize(
        "block",
        [
            {"type": "web_search_tool_result", "content": [{"title": PROSE, "encrypted_content": SEALED}]},
            {"type": "novel", "note": PROSE, "blob": SEALED, "link": f"data:image/png;base64,{SEALED}"},
            {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": PROSE}},
            {"type": "text-plain", "mime_type": "text/plain", "text": PROSE},
            {"type": "file", "mime_type": "text/csv", "base64": encoded(PROSE.encode())},
        ],
    )
    def test_other_blocks_count_by_what_can_be_read(self, counter, block):
        assert price(block, counter) == pytest.approx(counter.text(PROSE), abs=30)

    def test_nested_and_built_in_schemas_are_counted(self, counter):
        leaf = {"type": "string", "description": PROSE}
        for nested in (
            {"type": "object", "properties": {"inner": leaf}},
            {"type": "array", "items": leaf},
            {"anyOf": [leaf, {"type": "null"}]},
        ):
            assert counter.tools([function({"outer": nested, "any": True})]) > counter.text(PROSE)
        assert counter.tools([{"type": "web_search_20250305", "name": "web_search"}]) > counter.tools([]) == 0


class TestMedia:
    @pytest.mark.parametrize("padding", [0, 1_000_000])
    def test_an_image_costs_its_size_in_every_format(self, padding):
        data = png(1400, 840, padding)
        url = f"data:image/png;base64,{data}"
        blocks = [
            {"type": "image_url", "image_url": {"url": url}},
            {"type": "image_url", "image_url": url},
            {"type": "input_image", "image_url": url},
            {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}},
            {"type": "image", "base64": data, "mime_type": "image/png"},
            {"type": "image", "source_type": "base64", "data": data, "mime_type": "image/png"},
            {"type": "image_generation_call", "result": data},
            {"type": "media", "data": data, "mime_type": "image/png"},
            {"image": {"format": "png", "source": {"bytes": base64.b64decode(data)}}},
        ]
        assert [price(block) for block in blocks] == [50 * 30] * len(blocks)
        assert price({"type": "tool_result", "content": [blocks[3]]}) == pytest.approx(1500, abs=15)

    @needs_vocabulary
    @pytest.mark.parametrize(
        ("size", "detail", "tokens"),
        [((1024, 1024), "high", 765), ((2048, 4096), "high", 1105), ((4096, 8192), "low", 85)],
    )
    def test_openai_images_cost_by_the_tile(self, size, detail, tokens):
        image = {"url": f"data:image/png;base64,{png(*size)}", "detail": detail}
        assert price({"type": "image_url", "image_url": image}, TiktokenCounter("gpt-4o")) == tokens

    def test_a_pdf_costs_by_the_page_in_every_format(self):
        data = pdf(3)
        url = f"data:application/pdf;base64,{data}"
        for block in (
            {"type": "file", "file": {"filename": "a.pdf", "file_data": url}},
            {"type": "input_file", "file_data": url},
            {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": data}},
            {"type": "file", "base64": data, "mime_type": "application/pdf"},
        ):
            assert price(block) == 3 * 2300

    def test_audio_costs_by_the_second(self):
        assert price({"type": "input_audio", "input_audio": {"data": wav(3, 8000), "format": "wav"}}) == 96
        assert price({"type": "audio", "base64": wav(3, 48000), "mime_type": "audio/wav"}) == 96

    @pytest.mark.parametrize(("kind", "tokens"), [("image", 1521), ("audio", 1920), ("file", 11500)])
    @pytest.mark.parametrize(
        "source",
        [{"file_id": "file-1"}, {"base64": "é!"}, {"base64": SEALED}, {"base64": encoded(b"%PDF-1.7 cut")}],
    )
    def test_unreadable_media_gets_a_typical_price(self, kind, tokens, source):
        assert price({"type": kind, **source}) == tokens

    def test_a_link_is_not_followed(self, tmp_path):
        path = tmp_path / "tiny.png"
        path.write_bytes(base64.b64decode(png(8, 8)))
        assert price({"type": "image", "url": str(path)}) == price({"type": "image", "file_id": "file-1"})


@needs_vocabulary
class TestTiktoken:
    """The examples and totals are from the OpenAI Cookbook's "How to count tokens with tiktoken" (MIT)."""

    @pytest.mark.parametrize(("name", "tokens"), [("gpt-4", 129), ("gpt-4o", 124), ("o200k_base", 124)])
    def test_published_messages(self, name, tokens):
        examples = [
            "New synergies will help drive top-line growth.",
            "Things working well together will increase revenue.",
            "Let's circle back when we have more bandwidth to touch base on opportunities for increased "
            "leverage.",
            "Let's talk later when we're less busy about how to do better.",
        ]
        messages = [
            SystemMessage(
                "You are a helpful, pattern-following assistant that translates corporate jargon into "
                "plain English."
            ),
            *(
                SystemMessage(text, name=speaker)
                for text, speaker in zip(examples, ["example_user", "example_assistant"] * 2, strict=True)
            ),
            HumanMessage(
                "This late pivot means we don't have time to boil the ocean for the client deliverable."
            ),
        ]
        counter = TiktokenCounter(name)
        assert sum(map(counter.message, messages)) + counter.reply_tokens == tokens

    @pytest.mark.parametrize(("name", "tokens"), [("gpt-4", 105), ("openai:gpt-4o", 101)])
    def test_published_tools(self, name, tokens):
        tool = function(
            {
                "location": {"type": "string", "description": "The city and state, e.g. San Francisco, CA"},
                "unit": {
                    "type": "string",
                    "description": "The unit of temperature to return",
                    "enum": ["celsius", "fahrenheit"],
                },
            }
        )
        tool["function"] |= {
            "name": "get_current_weather",
            "description": "Get the current weather in a given location",
        }
        tool["function"]["parameters"]["required"] = ["location"]
        messages = [
            SystemMessage("You are a helpful assistant that can answer to questions about the weather."),
            HumanMessage("What's the weather like in San Francisco?"),
        ]
        counter = TiktokenCounter(name)
        assert sum(map(counter.message, messages)) + counter.tools([tool]) + counter.reply_tokens == tokens

    @pytest.mark.parametrize(("name", "error"), [("claude-opus", ValueError), (4, TypeError)])
    def test_an_unknown_model_is_refused(self, name, error):
        with pytest.raises(error, match="model_or_encoding"):
            TiktokenCounter(name)


class TestAsCounter:
    def test_only_the_default_is_approximate(self):
        assert as_counter(None) is DEFAULT_COUNTER
        assert [c.approximate for c in (DEFAULT_COUNTER, TiktokenCounter(), as_counter(len))] == [1, 0, 0]

    def test_a_subclass_needs_only_text(self):
        class Words(TokenCounter):
            def text(self, text):
                return len(text.split())

        counter = Words()
        assert as_counter(counter) is counter
        assert counter.message(HumanMessage("one two", name="ann")) == 4 + 2 + 2

    @pytest.mark.parametrize("count", [len, estimate_tokens, lambda text: len(text.split())])
    def test_a_function_of_text(self, count):
        assert as_counter(count).message(HumanMessage(PROSE)) == 4 + count(PROSE)

    @pytest.mark.parametrize("overhead", [0, 7])
    def test_a_function_of_messages_pays_its_overhead_once(self, overhead):
        counter = as_counter(lambda messages: count_tokens_approximately(messages) + overhead)
        messages = [HumanMessage(PROSE), AIMessage("Yes.")]
        assert sum(map(counter.message, messages)) == count_tokens_approximately(messages)
        assert counter.reply_tokens == (overhead or 3)
        assert counter.text("x" * 400) == 100
        assert counter.tools([function({"a": {"description": "x" * 400}})]) > 100

    @pytest.mark.parametrize("bad", ["gpt-4o", 4, TiktokenCounter, str.split, lambda: 1, lambda _: -1, repr])
    def test_a_bad_counter_is_named(self, bad):
        with pytest.raises(TypeError, match=r"^counter must be"):
            as_counter(bad)
