"""A plan that an agent keeps one item at a time, as with Claude Code's `TaskCreate` and `TaskUpdate`."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..history.quoting import brief
from ..messages.files import words_in
from ..tokens.counter import TokenCounter
from .deeds import Deed
from .sections import section

_HEADING = "Your task list then:"
_NUMBER = re.compile(r"#(\d{1,9})\b")
_SUBJECT, _DESCRIPTION, _WORD = 120, 240, 24  # characters


def list_tasks(deeds: Sequence[Deed], room: int, counter: TokenCounter) -> tuple[str, list[Deed]]:
    """The list as those calls left it, and the calls that are not about it."""
    tasks: dict[str, dict[str, object]] = {}
    others = []
    for deed in deeds:
        verbs = set(words_in(deed.call.name)) ^ {"task"}
        args = {} if isinstance(deed.call.args, str) or deed.ending == "failed" else deed.call.args
        number = verbs == {"create"} and deed.result and _NUMBER.search(deed.result.text)
        if number and "subject" in args:
            tasks[number[1]] = {"status": "pending", **args}
        elif verbs == {"update"} and str(args.get("taskId")) in tasks:
            tasks[str(args["taskId"])].update(args)
        else:
            others.append(deed)
    # Where room is short, what is finished goes first.
    ordered = sorted(tasks.items(), key=lambda item: item[1]["status"] != "completed")
    lines = [_line(number, task) for number, task in ordered if task["status"] != "deleted"]
    return section(_HEADING, reversed(lines), room, counter), others


def _line(number: str, task: dict[str, object]) -> str:
    line = f"- #{number} [{brief(str(task['status']), _WORD)}] {brief(str(task['subject']), _SUBJECT)}"
    is_open = task["status"] != "completed" and task.get("description")
    return f"{line}: {brief(str(task['description']), _DESCRIPTION)}" if is_open else line
