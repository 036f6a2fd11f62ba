"""Learning from the agent: a re-read or a recall shows that too much was hidden."""

from __future__ import annotations

from ..history.decisions import Regret
from ..history.entry import Entry
from ..history.outcomes import actions_in
from ..history.pages import RECALL_TOOL
from ..history.steps import Step
from ..history.view import View
from ..messages.files import paths_of
from . import tuning
from .limits import Limits
from .repeats import share_repeated

_ALL_BUT_A_TIMESTAMP = 0.9
_HIDING = ("mask", "summarize", "excerpt")


def with_regrets(view: View) -> View:
    """Notes which of the newest results fetch hidden content again."""
    decisions, log = view.decisions, view.log
    if not (decisions.fold or decisions.cuts) or any(r.round == log.round for r in decisions.regrets[-1:]):
        return view
    new = [
        Regret(log.round, source.step, result.handle)
        for step in log.steps[view.settled :]
        for result in step.entries[1:]
        if (source := _fetched_again(view, step, result)) and _is_hidden(view, source)
    ]
    return view.with_remarks(regrets=(*decisions.regrets, *new)[-tuning.REGRETS_KEPT :]) if new else view


def recent_regrets(view: View, rounds: int) -> list[Regret]:
    return [regret for regret in view.decisions.regrets if view.log.round - regret.round < rounds]


def is_starved(view: View) -> bool:
    """Whether the agent keeps fetching what it has had, and has done so again since the last compaction."""
    recent = recent_regrets(view, tuning.STARVING_ROUNDS)
    # The pages of one text are one regret.
    sources = {regret.source for regret in recent}
    return (
        len(sources) >= tuning.STARVING_REGRETS and recent[-1].round == view.log.round != view.decisions.round
    )


def restore(view: View, limits: Limits) -> View:
    """Brings back the results of the tools that it has been missing, as far as the window allows."""
    log, decisions = view.log, view.decisions
    sources = [regret.source for regret in recent_regrets(view, tuning.STARVING_ROUNDS)]
    tools = {call.name for number in sources for call in log.steps[number].head.calls}
    fetched_again = {regret.source for regret in decisions.regrets}
    room = tuning.RESTORED_SHARE * (limits.ceiling or tuning.ASSUMED_CEILING) - view.tokens
    # What was missed lies at the front of what is needed, so the steps after it come first.
    first = max(min(sources), decisions.fold.dropped if decisions.fold else 0)
    back: list[Step] = []
    for step in log.steps[first : view.settled]:
        is_wanted = step.number not in fetched_again and any(call.name in tools for call in step.head.calls)
        if is_wanted and _stands_alone(view, step) and any(_is_hidden(view, e) for e in step.entries):
            if (room := room - sum(entry.tokens for entry in step.entries)) < 0:
                break
            back.append(step)
    handles = {entry.handle for step in back for entry in step.entries}
    fold = decisions.fold
    if fold:
        folded = (step.head.handle for step in back if step.number < fold.steps)
        fold = fold._replace(kept=tuple(dict.fromkeys((*fold.kept, *folded))))
    age = log.round - log.steps[min(sources)].round
    return view.with_decisions(
        fold=fold,
        cuts={handle: cut for handle, cut in decisions.cuts.items() if handle not in handles},
        truce=log.round + max(tuning.LEAST_TRUCE, tuning.TRUCE_PER_AGE * age),
    )


def _fetched_again(view: View, step: Step, result: Entry) -> Entry | None:
    """The latest earlier message that held what this result holds."""
    call, log = result.call, view.log
    if call is None or isinstance(call.args, str) or result.failed:
        return None
    if call.name == RECALL_TOOL:
        source = log.find(str(call.args.get("handle")).strip())
        return source if source and source.step < step.number else None
    if result.tokens < 2 * tuning.MARKER or actions_in(step.head).get(call.id) in (
        "check",
        "change",
        "thought",
    ):
        return None
    for earlier in reversed(log.steps[max(0, step.number - tuning.REGRET_HORIZON) : step.number]):
        for twin in earlier.entries[1:]:
            if twin.call and twin.call.args == call.args and twin.call.name == call.name:
                # A file that reads otherwise has changed, and had to be read again in any case.
                is_alike = not paths_of(call) and share_repeated(result, twin) >= _ALL_BUT_A_TIMESTAMP
                return twin if twin.text == result.text or is_alike else None
    return None


def _is_hidden(view: View, entry: Entry) -> bool:
    fold, cut = view.decisions.fold, view.decisions.cuts.get(entry.handle)
    is_folded = fold and entry.step < fold.steps and view.log.steps[entry.step].head.handle not in fold.kept
    return bool(cut and cut.kind in _HIDING) or bool(is_folded and entry.kind != "user")


def _stands_alone(view: View, step: Step) -> bool:
    return all(each.opens for each in view.log.steps[step.number : step.number + 2])
