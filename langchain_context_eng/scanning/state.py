"""What this package keeps in a graph's state."""

from collections.abc import Mapping
from typing import Annotated, Any, NotRequired

from langchain_core.messages import AnyMessage
from langgraph.graph.message import add_messages
from langgraph.managed import RemainingSteps
from typing_extensions import TypedDict  # pydantic makes no JSON schema of the standard one on 3.11

from .channels import HistoryChannel, LayoutChannel, ReceiptChannel, ViewChannel

DECISIONS, FIGURES = "context_decisions", "context_progress"  # as released threads have them


def by_engine(held: Mapping[str, Any] | None, update: Mapping[str, Any]) -> dict[str, Any]:
    """Each middleware or hook in a graph writes under its own name."""
    return {**(held or {}), **update}


class ContextState(TypedDict):
    """A state schema for `create_react_agent` or your own graph. It keeps the view out of checkpoints."""

    messages: Annotated[list[AnyMessage], HistoryChannel(list, add_messages)]
    structured_response: NotRequired[Any]
    remaining_steps: NotRequired[RemainingSteps]
    llm_input_messages: NotRequired[Annotated[list[AnyMessage], ViewChannel(list, guard=False)]]
    context_layout: NotRequired[Annotated[dict[str, Any], LayoutChannel(dict)]]
    context_receipt: NotRequired[Annotated[dict[str, Any], ReceiptChannel(dict)]]


class NodeState(TypedDict, total=False):
    """What a node of ours reads. LangGraph adds the keys that a graph lacks, though not to its output."""

    messages: list[AnyMessage]
    llm_input_messages: list[AnyMessage]
    context_view: dict[str, Any]
    """Which history `llm_input_messages` was made from, by which nodes, and a hash of its layout."""
    context_decisions: Annotated[dict[str, Any], by_engine]
    """Written only when something is compacted."""
    context_progress: Annotated[dict[str, Any], by_engine]
    """A few figures, written on every round."""
