"""An agent that needs a set of results which fits the window gets them, and repeats no side effect."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.tools import tool

from . import reacting
from .histories import QUICK
from .reacting import document, ratio
from .support import Scripted, ask, build_agent, call, each_entry, shown

MOST = 1.3
AGENTS = {
    "needs tiny files at once": (reacting.needs_all, 0.05),
    "needs forty files at once": (reacting.needs_all, 0.35, 40),
    "needs most of the window at once": (reacting.needs_all, 0.7),
    "recalls what it needs": (reacting.needs_all, 0.35, 16, True),
    "reads in batches": (reacting.reads_in_batches, 0.5),
    "keeps coming back to its files": (reacting.needs_all_again_and_again, 0.6),
    "reads junk with the same tool": (reacting.needs_all_again_and_again, 0.35, True),
    "looks eight steps back": (reacting.slides,),
    "looks half a window back": (reacting.slides, 20),
    "works down a list": (reacting.works_down_a_list,),
    "edits a file": (reacting.edits_a_file,),
    "mails each person once": (reacting.mails_each_once,),
}
each_agent = pytest.mark.parametrize("name", AGENTS)


@pytest.mark.parametrize("window", [8_192, 32_768, 200_000])
@each_agent
def test_it_takes_few_more_steps_than_with_its_whole_history(name, window):
    agent, *arguments = AGENTS[name]
    assert ratio(agent, window, *arguments) <= MOST


@pytest.mark.parametrize("setting", [{"recalls": False}, {"budget": 3_000}], ids=["no recall", "budget"])
@pytest.mark.parametrize(
    "name", ["needs most of the window at once", "edits a file", "mails each person once"]
)
def test_so_it_does_with_no_way_back_or_under_a_budget(name, setting):
    agent, *arguments = AGENTS[name]
    assert ratio(agent, 12_000, *arguments, settings=setting) <= MOST


@each_entry
@settings(QUICK, max_examples=4)
@given(window=st.integers(8_000, 40_000), percent=st.integers(5, 60), files=st.integers(10, 24))
def test_a_real_agent_gets_any_set_that_fits(entry, window, percent, files):
    texts = {f"wing/{n}.txt": document(f"wing {n}", window * percent // 100 // files) for n in range(files)}

    @tool
    def view_page(name: str) -> str:
        """Shows a page."""
        return texts[name]

    @tool
    def search_logs(query: str) -> str:
        """Searches the logs."""
        return document(query, window // 40)

    def act(request):
        step, text = len(model.requests) - 1, shown(request)
        if step < 2 * files and step % 2:
            return call("search_logs", f"c{step}", query=f"day {step}")
        missing = [list(texts)[step // 2]] if step < 2 * files else [n for n in texts if texts[n] not in text]
        assert step <= MOST * 2 * files, "starved"
        return call("view_page", f"c{step}", name=missing[0]) if missing else "Compared."

    model = Scripted(script=act)
    agent, _ = build_agent(entry, model, tools=[view_page, search_logs], model_limit=window)
    assert ask(agent, "Compare the wings.")[-1].text == "Compared."
