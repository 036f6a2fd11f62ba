"""The tool with which an agent edits a text that has a handle."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from langchain.tools import ToolRuntime
from langchain_core.tools import ToolException
from pydantic import BaseModel

from ..engine.showing import shown_log
from ..history.stored import apply_edit, handle_for
from ..messages.metadata import KEY
from ..tooling import Tool
from .references import editing


class Edit(BaseModel):
    op: Literal["replace", "insert", "delete"]
    id: int
    end_id: int | None = None
    text: str = ""


def _edit_text(
    handle: Annotated[str, "The text's handle."],
    runtime: ToolRuntime[Any, Any],
    find: Annotated[Sequence[str], "Phrases to show with their word ids."] = (),
    edits: Annotated[Sequence[Edit], "insert goes after id (0: the start); others span id to end_id."] = (),
) -> tuple[str, Any]:
    if not find and not edits:
        raise ToolException("Give find, to learn the ids of words, or edits.")
    steps = [edit.model_dump() for edit in edits]
    if any(step["op"] == "insert" and step["end_id"] not in (None, step["id"]) for step in steps):
        raise ToolException("insert takes no end_id. To put text in the place of a span, use replace.")
    lines, artifact = [], None
    with editing(shown_log(runtime), handle.strip()) as loan:
        if steps:
            for step in steps:
                apply_edit(loan.editor, step)
            version = {"handle": handle_for(loan.handle, steps), "base": loan.handle, "edits": steps}
            loan.handle, artifact = str(version["handle"]), {KEY: {"version": version}}
            lines.append(f"The edited text has the handle {loan.handle}. Words that stayed keep their ids.")
        lines += map(loan.editor.show, find)
    return "\n".join(lines), artifact


edit_text = Tool.from_function(
    _edit_text,
    name="edit_text",
    description="Edits a long text by word id. Use it instead of retyping: first find, then edits. "
    "Returns the ids, or a new handle.",
    response_format="content_and_artifact",
    handle_tool_error=True,
)
