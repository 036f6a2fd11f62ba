"""Tools that a middleware listed after ours may keep out of the prompt.

A middleware cannot see what those further in will do. So where there is a sign of tool search, only part of
a large catalogue is counted, and the usage reported for the first request corrects that either way.
"""

from __future__ import annotations

from dataclasses import replace

from ..tokens.calibration import Calibration
from .budget import Budget
from .call import ModelCall

_SEARCH_TOOL = "tool_search"
_SHARE_OF_THE_WINDOW = 4  # one part in this many is counted
_SMALLEST_CATALOGUE = 30  # tools
_LEAST_ROOM = 1_000  # tokens, for the messages


def presuming_tool_search(budget: Budget) -> Budget:
    """A server's search leaves no sign, so it is presumed only of a catalogue too large to be sent."""
    tools, window = budget.tools, budget.window
    if not window or tools.tokens <= (counted := window // _SHARE_OF_THE_WINDOW):
        return budget
    is_catalogue = budget.provider.rules.searches_tools and len(tools.names) >= _SMALLEST_CATALOGUE
    if _SEARCH_TOOL in tools.names or (is_catalogue and (budget.ceiling(Calibration()) or 0) < _LEAST_ROOM):
        return replace(budget, tools=replace(tools, tokens=counted), presumed_hidden=tools.tokens - counted)
    return budget


def refuse_if_tools_cannot_fit(call: ModelCall, overflow: Exception) -> None:
    """After an overflow that nothing mends, the presumption was wrong and the tools are the cause."""
    budget, calibration = call.budget, call.record.calibration
    if budget.presumed_hidden:
        whole = replace(
            budget, tools=replace(budget.tools, tokens=budget.tools.tokens + budget.presumed_hidden)
        )
        if (ceiling := whole.ceiling(calibration)) is not None and call.view.tokens > ceiling:
            raise whole.refusal(call.view, calibration, ceiling) from overflow
