"""Learning from the agent: a re-read or a recall shows that too much was hidden."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from ..history.decisions import Decisions, Regret
from ..history.entry import Entry
from ..history.log import Log
from ..history.outcomes import actions_in
from ..history.pages import RECALL_TOOL
from ..history.steps import Step
from ..history.view import View
from ..messages.actions import command_of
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
    new = _regrets_in(log, log.steps[view.settled :], lambda source, step: _is_hidden(view, source))
    return view.with_remarks(regrets=(*decisions.regrets, *new)[-tuning.REGRETS_KEPT :]) if new else view


def relearned(log: Log, decisions: Decisions) -> Decisions:
    """For a caller that decides afresh. What was hidden is not known, so any fetch of old content counts."""
    steps = log.steps[max(0, log.newest - tuning.REGRET_HORIZON) : log.newest]
    regrets = _regrets_in(log, steps, lambda source, step: step.number - source.step >= tuning.LEAST_GAP)
    regrets = regrets[-tuning.REGRETS_KEPT :]
    spells = (_within(regrets[: n + 1], last.round, tuning.STARVING_ROUNDS) for n, last in enumerate(regrets))
    truce = max((_truce_after(log, spell) for spell in spells if _are_many(spell)), default=0)
    return replace(decisions, regrets=tuple(regrets), truce=truce)


def recent_regrets(view: View, rounds: int) -> list[Regret]:
    return _within(view.decisions.regrets, view.log.round, rounds)


def is_starved(view: View) -> bool:
    """Whether the agent keeps fetching what it has had, and has done so again since the last compaction."""
    recent = recent_regrets(view, tuning.STARVING_ROUNDS)
    return bool(recent) and recent[-1].round == view.log.round != view.decisions.round and _are_many(recent)


def restore(view: View, limits: Limits) -> View:
    """Brings back the results of the tools that it has been missing, whatever else must then go."""
    log, decisions = view.log, view.decisions
    recent = recent_regrets(view, tuning.STARVING_ROUNDS)
    tools = _missed_tools(log, recent)
    fetched_again = {regret.source for regret in decisions.regrets}
    room = tuning.RESTORED_SHARE * (limits.ceiling or tuning.ASSUMED_CEILING)
    room -= view.tokens_by_kind["system"] + view.tokens_by_kind["user"]
    room -= sum(e.tokens for e in view.entries if e.call and e.call.name in tools and e.untouched)
    # What was missed lies at the front of what is needed, so the steps after it come first.
    first = max(min(regret.source for regret in recent), decisions.fold.dropped if decisions.fold else 0)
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
    return view.with_decisions(
        fold=fold,
        cuts={handle: cut for handle, cut in decisions.cuts.items() if handle not in handles},
        truce=max(decisions.truce, _truce_after(log, recent)),
    )


def spared_steps(view: View, room: float) -> dict[int, int]:
    """During a truce, the steps that the window should force out last, with their sizes.

    They are those of the tools that the agent has missed: what it fetched again, and then the newest.
    """
    if view.log.round >= view.decisions.truce:
        return {}
    regrets = view.decisions.regrets
    tools, copies = _missed_tools(view.log, regrets), {regret.handle for regret in regrets}
    texts = {entry.text for entry in view.unseen}
    sizes, is_copy = {}, {}
    for step in reversed(view.steps):
        results = [e for e in step.entries[1:] if e.call and e.call.name in tools and e.text not in texts]
        if step.number < view.settled and any(not _is_hidden(view, result) for result in results):
            texts.update(result.text for result in results)
            sizes[step.number] = sum(view.form(entry).tokens for entry in step.entries)
            is_copy[step.number] = any(result.handle in copies for result in results)
    if sum(sizes.values()) > room:
        room *= tuning.OVERFLOWING_SHARE
    spared = {}
    for number in sorted(sizes, key=is_copy.__getitem__, reverse=True):
        if sizes[number] <= room:
            spared[number] = sizes[number]
            room -= sizes[number]
    return spared


def _within(regrets: Iterable[Regret], now: int, rounds: int) -> list[Regret]:
    return [regret for regret in regrets if now - regret.round < rounds]


def _are_many(regrets: Iterable[Regret]) -> bool:
    """The pages of one text count as one, and the results of a batch each count."""
    at_once = Counter((regret.source, regret.round) for regret in regrets)
    by_source = {source: count for (source, _), count in reversed(at_once.most_common())}
    return sum(by_source.values()) >= tuning.STARVING_REGRETS


def _truce_after(log: Log, regrets: Sequence[Regret]) -> int:
    age = regrets[-1].round - log.steps[min(regret.source for regret in regrets)].round
    return regrets[-1].round + max(tuning.LEAST_TRUCE, tuning.TRUCE_PER_AGE * age)


def _missed_tools(log: Log, regrets: Sequence[Regret]) -> set[str]:
    copies = (log.by_handle[regret.handle].call for regret in regrets if regret.handle in log.by_handle)
    sources = (log.steps[regret.source].head.calls for regret in regrets if regret.source < len(log.steps))
    return {call.name for calls in (*sources, filter(None, copies)) for call in calls}


def _regrets_in(log: Log, steps: Iterable[Step], counts: Callable[[Entry, Step], bool]) -> list[Regret]:
    return [
        Regret(step.round, source.step, result.handle)
        for step in steps
        for result in step.entries[1:]
        if (source := _fetched_again(log, step, result)) and counts(source, step)
    ]


def _fetched_again(log: Log, step: Step, result: Entry) -> Entry | None:
    """The latest earlier message that held what this result holds."""
    call = result.call
    if call is None or isinstance(call.args, str) or result.failed:
        return None
    if call.name == RECALL_TOOL:
        source = log.find(str(call.args.get("handle")).strip())
        return source if source and source.step < step.number else None
    action = actions_in(step.head).get(call.id)
    # A short answer from a shell or an action, such as a clean status, is asked for to see whether it holds.
    is_a_fetch = action in ("read", "look") and command_of(call) is None
    if action in ("check", "change", "thought") or (result.tokens < 2 * tuning.MARKER and not is_a_fetch):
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
