"""Anything that can happen to a thread, in any order, with the promises checked after each step.

For a long run, set `CONTEXT_ENG_STATEFUL_RUNS` to the number of threads, each of up to 40 actions.
"""

import os

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)
from langchain_core.messages import HumanMessage

from langchain_context_eng import ContextDoesNotFit

from .histories import QUICK, moves, play
from .promises import Driver, assert_kept, assert_no_stale_thinking, assert_stable_prefix, free_room
from .support import BAD, Scripted, each_entry, prose, read_file, shown, summary, tokens, wire

windows = st.sampled_from([3_000, 5_000, 12_000, 60_000])
places = st.integers(0, 1_000)


class Thread(RuleBasedStateMachine):
    entry = "middleware"
    steps = 0
    failing = False

    @initialize(window=windows, recall=st.booleans())
    def begin(self, window, recall):
        self.history, self.moves, self.recall = [HumanMessage("The task.")], 0, recall
        self.summarizer, self.driver, self.signed_under = Scripted(script=lambda m: summary()), None, {}
        self.change_the_window(window)

    @rule(window=windows)
    def change_the_window(self, window):
        """Also a restart: a new object, on the same checkpoints."""
        self.window = window
        self.driver = Driver(
            self.entry,
            model_limit=window,
            summarizer=self.summarizer,
            tools=[read_file] * self.recall,
            checkpointer=self.driver and self.driver.agent.checkpointer,
        )
        self.check()

    @rule(made=st.lists(moves(), min_size=1, max_size=3))
    def append(self, made):
        for move in made:
            self.moves += 1
            messages, earlier = play(*move, self.moves), self.sent
            if move[0] == "thinking":
                self.signed_under[messages[0].content[0]["signature"]] = earlier and wire(earlier.request)
            # A result replaces the placeholder that was sent for it, and a first turn the opening note.
            completes = self.history[-1].type == "ai" or messages[0].type == "tool"
            completes |= all(message.type == "system" for message in self.history)
            # A pipeline derives only the requests that got a reply.
            completes |= self.entry == "pipeline" and messages[0].type != "ai"
            self.history = [*self.history, *messages]
            self.check()
            if earlier and self.sent and not completes and not self.signed_under:
                assert_stable_prefix(earlier, self.sent)

    @rule(place=places, words=st.sampled_from([3, 300]))
    def edit(self, place, words):
        place %= len(self.history)
        self.moves += 1
        edited = self.history[place].model_copy(update={"content": f"Edit {self.moves}: {prose(words)}"})
        self.replace([*self.history[:place], edited, *self.history[place + 1 :]])

    @precondition(lambda self: len(self.history) > 1)
    @rule(place=places)
    def remove(self, place):
        place %= len(self.history)
        self.replace(self.history[:place] + self.history[place + 1 :])

    @rule(back=st.integers(1, 4))
    def rewind(self, back):
        self.replace(self.history[: max(1, len(self.history) - back)])

    @rule(kind=st.sampled_from([None, "empty", "inventing", "raising", "cut off"]))
    def change_the_summariser(self, kind):
        self.summarizer.script = BAD[kind] if kind else lambda messages: summary()
        self.check()

    @rule(failing=st.booleans())
    def make_first_attempts_fail(self, failing):
        self.failing = failing
        self.check()

    def replace(self, history):
        self.history = history
        self.check()

    def check(self):
        Thread.steps += 1
        calls = len(self.summarizer.requests)
        try:
            self.sent = sent = self.driver.send(self.history, failing_once=self.failing)
        except ContextDoesNotFit as error:
            assert (
                error.items.get("pinned messages", 0) + error.items.get("system messages", 0)
                > self.window / 3
            )
            self.sent = None
            return
        assert_kept(sent, self.window)
        if self.entry != "pipeline":  # which, once restarted, cannot know what was edited before
            assert_no_stale_thinking(sent, self.signed_under)
        assert "Junk" not in shown(sent.request)
        reported = [event for event in sent.events.events if event.check_name == "Summary"]
        assert reported or len(self.summarizer.requests) == calls
        if not self.recall and sent.events.compactions:
            assert tokens(self.history) > free_room(sent, self.window) / 2, "compacted with no need"


@each_entry
def test_the_promises_hold_whatever_happens(entry):
    runs = int(os.environ.get("CONTEXT_ENG_STATEFUL_RUNS", "5"))
    machine = type("Thread", (Thread,), {"entry": entry})
    run_state_machine_as_test(machine, settings=settings(QUICK, max_examples=runs, stateful_step_count=40))
    print(f"{Thread.steps} steps so far")
