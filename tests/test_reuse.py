"""What one call saves for the next never hides a change."""

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_openai import ChatOpenAI
from pydantic import TypeAdapter

from langchain_context_eng import ContextMiddleware, ContextPipeline, create_pre_model_hook, recall_context
from langchain_context_eng.effects import run
from langchain_context_eng.engine import catching_up
from langchain_context_eng.engine.record import Figures
from langchain_context_eng.engine.windows import Windows
from langchain_context_eng.scanning.resuming import hash_of_history

from .support import TASK, Scripted, ask, build_agent, history, job, numbered, shown, talk, thread, wire


def test_a_model_that_is_edited_in_place_is_described_anew():
    windows, model = (
        Windows(None),
        ChatOpenAI(model="gpt-4o", api_key="-", profile={"max_input_tokens": 9_000}),
    )
    assert windows.provider(model, {}) is windows.provider(model, {})
    model.profile["max_input_tokens"] = 5_000
    assert windows.provider(model, {}).window == 5_000
    model.max_tokens = 700
    assert windows.provider(model, {}).reply_limit == 700
    assert windows.provider(model, {"max_tokens": 300}).reply_limit == 300


def stored_figures(agent):
    return agent.get_state(thread()).values["context_progress"][ContextMiddleware.__name__]


def test_the_stored_figures_are_all_that_the_schema_lists():
    agent, _ = build_agent("middleware", Scripted(script=job(30)), model_limit=8_000)
    ask(agent, TASK)
    figures, schema = stored_figures(agent), TypeAdapter(Figures)
    assert figures["cache"]["held"]
    assert figures == {"version": 2, **schema.dump_python(schema.validate_python(figures), mode="json")}


def test_figures_that_another_process_wrote_outrank_our_own():
    agent, _ = build_agent("middleware", Scripted(), model_limit=8_000)
    ask(agent, "Hello.")
    figures = stored_figures(agent)
    theirs = {**figures, "telemetry": {**figures["telemetry"], "requests": 40}}
    agent.update_state(thread(), {"context_progress": {ContextMiddleware.__name__: theirs}})
    ask(agent, "Again.")
    assert stored_figures(agent)["telemetry"]["requests"] == 41


def test_a_chain_that_rewords_the_last_turn_replays_only_the_new_round(monkeypatch):
    def pipeline():
        return ContextPipeline(8_000, tools=[recall_context])

    rounds, compact = [], catching_up.compact
    monkeypatch.setattr(catching_up, "compact", lambda *given: rounds.append(1) or compact(*given))
    messages, warm = [*history(40), AIMessage("Done.")], pipeline()
    for turn in range(12):
        given = [*messages, HumanMessage(f"Documents: none.\n\nQuestion {turn}?")]
        rounds.clear()
        sent = warm.invoke(given)
        assert len(rounds) == 1 or not turn
        assert wire(sent) == wire(pipeline().invoke(given))
        messages += [HumanMessage(f"Question {turn}?"), AIMessage(f"Answer {turn}. " * 150)]


def test_a_chain_that_rewords_the_last_turn_keeps_its_summary():
    summarizer, messages = numbered(), talk(60)[:-1]
    pipeline = ContextPipeline(4_000, summarizer=summarizer)
    for turn in range(8):
        assert "Edition" in shown(
            pipeline.invoke([*messages, HumanMessage(f"Documents: none.\n\nAnd {turn}?")])
        )
        messages += [HumanMessage(f"And {turn}?"), AIMessage("Yes.")]
    assert len(summarizer.requests) < 4


def test_the_hooks_receipt_names_the_history_as_a_resumed_run_will():
    hook = create_pre_model_hook(8_000, system_prompt="Be brief.")
    for messages in (history(30), [SystemMessage("Be kind."), *history(3)]):
        assert hook({"messages": messages})["context_receipt"]["history"] == run(
            hash_of_history(messages, None)
        )
