"""When a chat is asked about its past, is the evidence in the request? python -m benchmarks.evidence FOLDER

FOLDER holds chats as JSON files: {"messages": [{"role", "content"}, ...], "questions": [{"question": text,
"evidence": [the text of each message that holds the answer]}, ...]}. Each chat is played turn by turn, and
each question is then asked as its next turn. This shows what a model can see, not what it would answer.
"""

from __future__ import annotations

import argparse
import json
import re
import sqlite3
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import mean, median

from langchain_core.messages import BaseMessage, HumanMessage, convert_to_messages, trim_messages
from pydantic import BaseModel, Field, ValidationError

import langchain_context_eng as ce
from langchain_context_eng.providers.description import PROVIDERS
from langchain_context_eng.review.replay.billing import Meter
from langchain_context_eng.review.replay.prompt_cache import PromptCache

from .timing import figure, print_table

Policy = Callable[[list[BaseMessage]], list[BaseMessage]]
SENTENCE_END = re.compile(r"(?<=[.!?:。！？])\s+|\n")
SHORTEST_SENTENCE = 24  # characters; a shorter one may be in the request by chance


class Question(BaseModel):
    question: str
    evidence: list[str] = Field(min_length=1)


class Chat(BaseModel):
    messages: list[dict] = Field(min_length=1)
    questions: list[Question] = Field(min_length=1)


def latest(messages: list[BaseMessage], tokens: int) -> list[BaseMessage]:
    return (
        trim_messages(messages, max_tokens=tokens, token_counter="approximate", start_on="human")
        or messages[-1:]
    )


class Retrieval:
    """A home-made memory: the latest turns in a quarter of the window, older ones by BM25 in up to half."""

    def __init__(self, window: int) -> None:
        self.recent, self.characters, self.indexed = window // 4, 4 * min(window // 2, 4_000), 0
        self.index = sqlite3.connect(":memory:")
        self.index.execute("CREATE VIRTUAL TABLE turns USING fts5(text, tokenize=porter)")

    def __call__(self, messages: list[BaseMessage]) -> list[BaseMessage]:
        *kept, turn = latest(messages, self.recent)
        older = messages[self.indexed : len(messages) - len(kept) - 1]
        self.index.executemany("INSERT INTO turns VALUES (?)", ([message.text] for message in older))
        self.indexed += len(older)
        words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", turn.text)[:200]) or '""'
        parts, room = [turn.text, "From earlier:"], self.characters
        for (text,) in self.index.execute("SELECT text FROM turns(?) ORDER BY rank LIMIT 100", [words]):
            if len(text) <= room:
                parts.append(text)
                room -= len(text)
        return [*kept, HumanMessage("\n".join(parts))]


def ours(window: int, **selection: object) -> Policy:
    return ce.ContextPipeline(
        window, scanners=[ce.SelectionScanner(**selection)] if selection else None
    ).invoke


def with_minilm(window: int) -> Policy:
    from .minilm import MiniLM

    return ours(window, embeddings=MiniLM(), on_error="raise")


POLICIES: dict[str, Callable[[int], Policy]] = {
    "trim": lambda window: partial(latest, tokens=window * 3 // 4),
    "retrieval": Retrieval,
    "no-selection": partial(ours, budget=0),
    "ours": ours,
    "ours+minilm": with_minilm,
}


@dataclass
class Score:
    evidence: list[float] = field(default_factory=list)
    bills: list[float] = field(default_factory=list)
    milliseconds: list[float] = field(default_factory=list)


def share_shown(evidence: str, request: str) -> float:
    sentences = [
        part for part in map(str.strip, SENTENCE_END.split(evidence)) if len(part) >= SHORTEST_SENTENCE
    ]
    return mean(sentence in request for sentence in sentences or [evidence.strip()])


def examine(chat: Chat, policy: Policy, score: Score, times: int = 1) -> None:
    history, meter = convert_to_messages(chat.messages * times), Meter(ce.TiktokenCounter())
    cache = PromptCache(PROVIDERS["automatic"])
    for length in (place for place, message in enumerate(history) if place and message.type == "ai"):
        started = time.process_time()
        request = policy(history[:length])
        score.milliseconds.append(1000 * (time.process_time() - started))
        score.bills.append(cache.charge(meter.request([], request)).price)
    for item in chat.questions:
        shown = "\n".join(message.text for message in policy([*history, HumanMessage(item.question)]))
        score.evidence.append(mean(share_shown(evidence, shown) for evidence in item.evidence))


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="*", metavar="GLOB", help="file names, less .json")
    parser.add_argument("--windows", type=int, nargs="+", default=[4_096, 8_192])
    parser.add_argument("--times", type=int, default=1, help="repeat each history, to see how a step grows")
    parser.add_argument("--policies", nargs="+", choices=POLICIES, default=["trim", "retrieval", "ours"])
    arguments, chats = parser.parse_args(argv), []
    for path in sorted(arguments.folder.glob(f"{arguments.only}.json")):
        try:
            chats.append(Chat.model_validate(json.loads(path.read_bytes())))
        except (ValidationError, ValueError) as error:
            parser.error(f"{path} is not a chat with questions: {error!s:.300}")
    if not chats:
        parser.error(f"no {arguments.only}.json in {arguments.folder}")
    rows = []
    for window in arguments.windows:
        for name in arguments.policies:
            score = Score()
            for chat in chats:
                examine(chat, POLICIES[name](window), score, arguments.times)
            figures = map(figure, (mean(score.bills), median(score.milliseconds)))
            rows.append([f"{window:,}", name, f"{mean(score.evidence):.1%}", *figures])
    print(f"{len(chats)} chats, {sum(len(chat.questions) for chat in chats)} questions")
    print_table(["Window", "Policy", "Evidence shown", "Bill per request", "Median step, ms"], rows)


if __name__ == "__main__":
    main()
