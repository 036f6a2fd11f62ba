"""Agents that act only on what their request shows, and fetch again whatever it does not."""

import random
import re
from dataclasses import dataclass, field
from itertools import count

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from langchain_context_eng import ContextConfig, ContextPipeline, recall, recall_context

from .support import HANDLE, shown

NOUNS = re.findall(r"\w+", "sensor valve boiler meter pump gauge relay filter damper chiller duct coil")
LINE_TOKENS = 16


def document(name, tokens):
    pick = random.Random(name).choice
    lines = (
        f"The {pick(NOUNS)} feeds the {pick(NOUNS)} at {pick(range(900))} units, per check {number}."
        for number in range(max(2, tokens // LINE_TOKENS))
    )
    return "\n".join((f"Notes on {name}", *lines))


@dataclass
class Run:
    """A tool loop without a graph, which would take most of the time. With no window it is unmanaged."""

    window: int | None
    most_steps: int = 1_000
    recalls: bool = True
    budget: int | None = None
    history: list = field(default_factory=lambda: [HumanMessage("Audit the plant.")])
    steps: int = 0
    ids: count = field(default_factory=count)

    def __post_init__(self):
        tools, config = [recall_context] * self.recalls, ContextConfig(optimal_budget=self.budget)
        self.ours = self.window and ContextPipeline(self.window, tools=tools, scanners=[], config=config)
        self._look()

    def _look(self):
        self.request = self.ours.invoke(self.history) if self.ours else self.history
        self.text = shown(self.request)

    def do(self, tool, result, **args):
        self.do_at_once([(tool, result, args)])

    def do_at_once(self, calls):
        self.steps += 1
        assert self.steps <= self.most_steps, "the agent is going round in circles"
        made = [{"name": tool, "args": args, "id": f"c{next(self.ids)}"} for tool, _, args in calls]
        results = [
            ToolMessage(call[1], tool_call_id=each["id"]) for call, each in zip(calls, made, strict=True)
        ]
        self.history = [*self.history, AIMessage("", tool_calls=made), *results]
        self._look()

    def read(self, path, text):
        self.do("open_file", text, file_name=path)

    def recall(self, path, text):
        """By the handle that stands beside the file's name, if there is one."""
        beside = re.search(rf"{re.escape(path)}\W+(?:handle )?({HANDLE.pattern})", self.text)
        if beside:
            self.do("recall_context", recall(self.history, beside[1]), handle=beside[1])
        if text not in self.text:
            self.read(path, text)

    def need(self, files, fetch=None):
        while missing := [path for path, text in files.items() if text not in self.text]:
            (fetch or self.read)(missing[0], files[missing[0]])

    def junk(self, tokens):
        name = f"log {self.steps}"
        self.do("search_logs", document(name, tokens), query=name)


def needs_all(run, window, share, files=16, recalls=False):
    """Reads files with junk between them, and then needs them all at once."""
    size = int(window * share / files)
    texts = {f"plant/unit_{n}.txt": document(f"unit {n}", size) for n in range(files)}
    for path, text in texts.items():
        run.read(path, text)
        run.junk(window // 60)
    run.need(texts, run.recall if recalls else run.read)


def reads_in_batches(run, window, share):
    """Asks at once for up to six of the files that it lacks."""
    texts = {f"plant/unit_{n}.txt": document(f"unit {n}", int(window * share / 24)) for n in range(24)}
    unread = set(texts)
    while missing := [path for path, text in texts.items() if text not in run.text]:
        run.do_at_once([("open_file", texts[path], {"file_name": path}) for path in missing[:6]])
        for _ in range(4 * any(path in unread for path in missing[:6])):
            run.junk(window // 40)
        unread -= set(missing[:6])


def needs_all_again_and_again(run, window, share, one_tool=False):
    """Works for a long time on one set of files."""
    texts = {f"plant/unit_{n}.txt": document(f"unit {n}", int(window * share / 8)) for n in range(8)}
    for _ in range(8):
        run.need(texts)
        for _ in range(6):
            if one_tool:
                run.read(f"logs/{run.steps}.txt", document(f"log {run.steps}", window // 50))
            else:
                run.junk(window // 50)


def slides(run, window, behind=8):
    """Each file is compared with the one that came several steps before it."""
    texts = [(f"shifts/{n}.txt", document(f"shift {n}", min(1_500, window // 40))) for n in range(60)]
    for number in range(len(texts)):
        run.need(dict([texts[number], texts[max(0, number - behind)]]))


def works_down_a_list(run, window):
    paths = [f"zones/{a}_{b}.cfg" for a in NOUNS[:5] for b in NOUNS[4:]]
    listing = "\n".join(paths)
    run.do("list_directory", listing, directory="zones")
    for path in paths:
        if path not in run.text:
            run.do("list_directory", listing, directory="zones")
        run.read(path, document(path, min(1_500, window // 20)))


def edits_a_file(run, window):
    """It must see the file as it last read it before each edit."""
    text = document("controller", min(3_000, window // 8))
    for number in range(12):
        run.need({"src/controller.c": text})
        run.do(
            "replace_in_file", "Replaced.", file_name="src/controller.c", old=f"check {number}.", new="ok."
        )
        for _ in range(4):
            run.junk(min(1_500, window // 20))


def mails_each_once(run, window, people=40):
    """It writes to the first person for whom the request shows no letter."""
    addresses = [f"{a}.{b}@plant.example" for a in NOUNS[:8] for b in NOUNS[7:]][:people]
    sent = []
    while waiting := [each for each in addresses if not re.search(rf"(to=|'to': '){each}", run.text)]:
        run.junk(min(1_500, window // 20))
        sent.append(address := waiting[0])
        assert len(sent) == len(set(sent)), f"a second letter to {address}"
        body = (
            f"Dear {address.partition('@')[0]}, your {random.Random(address).choice(NOUNS)} is due a check."
        )
        run.do(
            "dispatch_letter",
            f"Accepted as letter L-{7_000 + len(sent)}.",
            body=body,
            to=address,
            title="Due",
        )


def ratio(agent, window, *arguments, settings=None, **options):
    """Its steps under compaction, over its steps with the whole history in view."""
    free = Run(None)
    agent(free, window, *arguments, **options)
    managed = Run(window, most_steps=3 * free.steps, **settings or {})
    agent(managed, window, *arguments, **options)
    return managed.steps / free.steps
