import gc
import weakref

import pytest
from langchain_core.tools import StructuredTool, tool

from langchain_context_eng import budget_breakdown

GUIDANCE = "Sends an invoice to the customer. " * 30


def size(tools):
    return budget_breakdown(["Hello."], tools=tools).tool_def_tokens


def schema(**fields):
    return {"name": "send", "description": GUIDANCE, "input_schema": {"type": "object"}, **fields}


class Upload:
    def search(self, query: str) -> str:
        """Searches the upload."""


@pytest.mark.parametrize("form", ["function", "method", "tool", "default"])
def test_a_tool_is_not_kept_alive(form):
    def count():
        upload = Upload()

        def search(query: str) -> str:
            """Searches the upload."""
            return upload.search(query)

        def with_default(query: str, source=upload) -> str:
            """Searches the upload."""

        forms = {
            "function": search,
            "method": upload.search,
            "tool": tool(search),
            "default": tool(with_default),
        }
        assert size([forms[form]]) > 0
        return weakref.ref(upload)

    upload = count()
    gc.collect()
    assert upload() is None


def test_a_new_tool_at_an_old_address_is_read_anew():
    sizes = [
        size([StructuredTool.from_function(lambda: "", name="t", description="word " * n)])
        for n in range(1, 40)
    ]
    assert sizes == sorted(sizes) and sizes[-1] > sizes[0] + 25


def test_a_schema_edited_in_place_is_read_anew():
    tools = [schema()]
    before = size(tools)
    tools[0]["input_schema"]["description"] = GUIDANCE
    assert size(tools) > 1.8 * before


def test_deferred_tools_take_no_room():
    shown = StructuredTool.from_function(lambda: "", name="send", description=GUIDANCE)
    deferred = shown.model_copy(update={"extras": {"defer_loading": True}})
    assert size([shown]) > 200
    assert size([deferred, schema(defer_loading=True), shown]) == size([shown])
