"""The memory features keep requests valid and within the window, on sound and broken histories."""

from hypothesis import given

from langchain_context_eng import (
    ContextLayers,
    ContextPipeline,
    HandleScanner,
    LifetimeScanner,
    SearchScanner,
    SelectionScanner,
    SynthesisMiddleware,
    extract_raw_trace,
)

from .histories import QUICK, histories, request_points
from .support import assert_valid, tokens

WINDOW = 4_000


@QUICK
@given(histories())
def test_every_request_is_valid_and_fits(history):
    raising = {"on_error": "raise"}
    expire = LifetimeScanner(reasoning=1, replies=2, retrieved=1, batch_turns=2, batch_tokens=0, **raising)
    scanners = [SearchScanner(**raising), expire, SelectionScanner(**raising), HandleScanner(200, **raising)]
    pipeline = ContextPipeline(WINDOW, scanners=scanners)
    requests = [pipeline.invoke(history[:end]) for end in request_points(history)]
    requests.append(SynthesisMiddleware(model_limit=WINDOW).prepare(history))
    layers = ContextLayers(model_limit=WINDOW)
    requests.append(layers.invoke({"messages": history, "task": "Go on.", "documents": ["A fact."]}))
    for request in requests:
        assert_valid(request)
        assert tokens(request) <= WINDOW * 7 / 8
    trace = extract_raw_trace(history)
    assert trace.count("</tool_output>") >= sum(message.type == "tool" for message in history)
