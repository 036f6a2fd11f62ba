"""The kind of tool that this package gives to agents."""

from __future__ import annotations

from functools import partial
from typing import Any

from langchain_core.tools import StructuredTool

_SETTINGS = ("name", "description", "response_format", "handle_tool_error", "metadata")


class Tool(StructuredTool):
    """Can be pickled. LangChain makes a class for each tool's arguments, which pickle cannot find by name."""

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        settings = {name: getattr(self, name) for name in _SETTINGS}
        return partial(type(self).from_function, **settings), (self.func,)
