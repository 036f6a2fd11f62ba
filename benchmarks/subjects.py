"""Every feature that takes a history, through each of its interfaces.

A subject is a function from a window to a function of messages.
"""

import asyncio
import itertools
import json
import re
import tempfile
from functools import partial

from langchain.agents.middleware import ModelRequest, ModelResponse, ToolCallRequest
from langchain.tools import ToolRuntime
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage, trim_messages
from langchain_core.runnables import RunnableLambda

import langchain_context_eng as ce
from tests.support import Scripted, call, job_step, prose, read_file, summary, write_file

TOOLS = [ce.recall_context, read_file, write_file]
DONE = AIMessage("Done.")
_LOOP = asyncio.new_event_loop()
_SCRATCH = tempfile.TemporaryDirectory()
_histories = itertools.count()


def unseen_history(length):
    """An agent's work, with a user turn now and then. No text of it has been met before."""
    salt = next(_histories)
    messages = [
        SystemMessage(f"You are engineer {salt}. {prose(600)}. Never guess."),
        HumanMessage(f"Job {salt}."),
    ]
    for number in range(length // 2 - 1):
        if number % 10 == 9:
            messages += [AIMessage(f"Part {salt}.{number} is done."), HumanMessage("Go on, and always test.")]
            continue
        reply, words = job_step(number % 400), 1_500 if number % 20 == 0 else 250
        reply.content, reply.tool_calls[0]["id"] = f"{reply.content} ({salt})", f"c{salt}_{number}"
        text = f"item_{salt}_{number} {prose(words, number)}"
        messages += [reply, ToolMessage(text, tool_call_id=reply.tool_calls[0]["id"])]
    return messages


def trim(window):
    return partial(trim_messages, max_tokens=window * 3 // 4, token_counter="approximate")


def wrapping(middleware, awaited=False, model=None):
    """A middleware's part of a model call, without the graph around it."""
    model, state, response = model or Scripted(), {}, ModelResponse([DONE])

    async def answer(request):
        return response

    def step(messages):
        state["messages"] = turns = messages[1:]
        request = ModelRequest(
            model=model, system_message=messages[0], messages=turns, tools=TOOLS, state=state
        )
        if awaited:
            result = _LOOP.run_until_complete(middleware.awrap_model_call(request, answer))
        else:
            result = middleware.wrap_model_call(request, lambda request: response)
        state.update(result.command.update if hasattr(result, "command") else {})

    return step


def node(runnable):
    state = {}
    return lambda messages: state.update(runnable.invoke({**state, "messages": messages}))


def pipeline(window, **options):
    return ce.ContextPipeline(window, **{"tools": TOOLS, **options})


def reworded(window):
    """As a RAG prompt does: the next history lacks the turn that was sent."""
    managed = pipeline(window)
    return lambda messages: managed.invoke([*messages, HumanMessage("Documents: none. What now?")])


def awaiting(function):
    return lambda messages: _LOOP.run_until_complete(function(messages))


def streaming(runnable):
    return lambda messages: list(runnable.stream(messages))


def using(tool, stored=None, **args):
    """A tool's own work, without the graph's."""

    def use(messages, **more):
        state, config = {**(stored or {}), "messages": messages}, {"configurable": {"thread_id": "benchmark"}}
        return tool.func(runtime=ToolRuntime(state, None, config, print, "id", None), **args, **more)

    return use


def judge(prompt):
    """Finds nothing wrong, in whichever shape it is asked for."""
    schema = json.loads(prompt[0].text.rpartition("fits this schema: ")[2])
    blank = {"array": [], "integer": 0, None: {"rationale": "Clear.", "score": 5}}
    return json.dumps({name: blank[field.get("type")] for name, field in schema["properties"].items()})


def summarise(text):
    return summary()


@ce.context_check
def before(messages):
    return "password" in messages[-1].text


@ce.context_check(every=50)
def after(messages, output):
    return bool(re.search(r"sk-\w+", output.text))


def guardrail(window):
    return ce.GuardrailMiddleware(
        RunnableLambda(lambda messages: DONE), [before], [after], model_limit=window
    )


def layers(window):
    built, documents = ce.ContextLayers(model_limit=window), [prose(300, n) for n in range(20)]
    return lambda messages: built.invoke({"messages": messages, "task": "Go.", "documents": documents})


def reference(window):
    def expand(messages):
        given = [*messages[:2], ce.annotate(messages[3], id="first"), *messages[4:]]
        runtime = ToolRuntime({"messages": given}, None, {}, print, "id", None)
        request = ToolCallRequest(
            call("write_file", "w", text="{{ref:first}}").tool_calls[0], None, {}, runtime
        )
        assert ce.ReferenceMiddleware().wrap_tool_call(request, lambda r: r).tool_call["args"]["text"]

    return expand


def in_pipeline(kind, *args):
    return lambda window: pipeline(window, scanners=[kind(*args)]).invoke


def alone(kind, *args):
    return lambda window: kind(*args).invoke


def unchanged(function):
    return lambda window: function


def offloader():
    return ce.ToolOutputOffloadScanner(1_000, tempfile.mkdtemp(dir=_SCRATCH.name))


ENTRY_POINTS = {
    "Middleware": lambda window: wrapping(ce.ContextMiddleware(model_limit=window)),
    "Middleware, async": lambda window: wrapping(ce.ContextMiddleware(model_limit=window), awaited=True),
    "Middleware, Claude": lambda window: wrapping(
        ce.ContextMiddleware(model_limit=window), model=ChatAnthropic(model="claude-sonnet-4-5", api_key="-")
    ),
    "Middleware, summarising": lambda window: wrapping(
        ce.ContextMiddleware(model_limit=window, summarizer=summarise)
    ),
    "Middleware, own checks": lambda window: wrapping(
        ce.ContextMiddleware(model_limit=window, scanners=[before, after])
    ),
    "Hook": lambda window: node(ce.create_pre_model_hook(window, tools=TOOLS)),
    "Pipeline": lambda window: pipeline(window).invoke,
    "Pipeline, async": lambda window: awaiting(pipeline(window).ainvoke),
    "Pipeline, no recall": lambda window: pipeline(window, tools=[]).invoke,
    "Pipeline, last turn reworded": reworded,
    "Guardrail": lambda window: guardrail(window).invoke,
    "Guardrail, streamed": lambda window: streaming(guardrail(window)),
    "ContextLayers": layers,
}
STATIC_CHECKS = {
    **{each.name: alone(type(each)) for each in [*ce.static_validators(), ce.ProviderRejectionDetector()]},
    "review_context": unchanged(partial(ce.review_context, tools=TOOLS)),
}
SEMANTIC_CHECKS = {
    kind.name: alone(kind, RunnableLambda(judge), *[None] * (kind is ce.CompressionQualityAuditor), "raise")
    for kind in (
        ce.PoisoningDetector,
        ce.DistractionScorer,
        ce.ContradictionDetector,
        ce.CompressionQualityAuditor,
    )
}
COMPACTORS = {
    "ObservationMaskingScanner": alone(ce.ObservationMaskingScanner),
    "ObservationMaskingScanner, as a node": lambda window: node(ce.ObservationMaskingScanner().as_node()),
    "ObservationMaskingScanner, in a pipeline": in_pipeline(ce.ObservationMaskingScanner),
    "CompactionScanner": lambda window: ce.CompactionScanner(model_limit=window).invoke,
    "AnchoredSummaryScanner": lambda window: ce.AnchoredSummaryScanner(summarise, model_limit=window).invoke,
    "ToolOutputOffloadScanner": alone(offloader),
    "SummaryInjectionScanner": alone(ce.SummaryInjectionScanner),
    "budget_breakdown": unchanged(ce.budget_breakdown),
    "mask_observations": unchanged(ce.mask_observations),
    "compact_history": lambda window: partial(ce.compact_history, target_tokens=window * 3 // 4),
    "anchored_summarize": unchanged(ce.anchored_summarize),
}
MEMORY = {
    **{
        f"{kind.name}, in a pipeline": in_pipeline(kind)
        for kind in (ce.SearchScanner, ce.LifetimeScanner, ce.SelectionScanner, ce.HandleScanner)
    },
    "recall_context, the index": unchanged(using(ce.recall_context, handle="index")),
    "recall_context, a query": unchanged(using(ce.recall_context, query="which item was in module_2.py")),
    "recall, a query": unchanged(partial(ce.recall, query="which item was in module_2.py")),
    "search_context": lambda window: using(ce.SearchScanner().tools[0], query="module_2.py"),
    "write_note": unchanged(using(ce.write_note, title="Plan", text="Test first.")),
    "record_evidence": unchanged(
        using(ce.EvidenceMiddleware().tools[0], claim="A job.", tags=[], quote="Job")
    ),
    "EvidenceMiddleware.report": lambda window: ce.EvidenceMiddleware(promote={"read_file": ["code"]}).report,
    "ReferenceMiddleware": reference,
    "SynthesisMiddleware.prepare": lambda window: ce.SynthesisMiddleware(model_limit=window).prepare,
    "extract_raw_trace": unchanged(ce.extract_raw_trace),
}
REVIEW = {"explain_context": lambda window: partial(ce.explain_context, text="Job", model_limit=window)}
SUBJECTS = {**ENTRY_POINTS, **STATIC_CHECKS, **SEMANTIC_CHECKS, **COMPACTORS, **MEMORY, **REVIEW}
