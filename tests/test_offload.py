"""Offloading to files and stores, and reading back."""

import asyncio
import stat
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage, ToolMessage
from langgraph.store.memory import InMemoryStore

from langchain_context_eng import GuardrailMiddleware, ToolOutputOffloadScanner, recall, recall_context
from langchain_context_eng.messages.metadata import tagged

from .promises import read_back
from .support import HANDLE, TASK, Scripted, ask, call, history, prose, thread

TEXT = f"{prose(900)}\r\n\ud83d 发票"


def exchange(text=TEXT, id="../../a", name="../search"):
    return [HumanMessage(TASK), call(name, id, handle="index"), ToolMessage(text, tool_call_id=id, name=name)]


def offloaded(scanner, config=None):
    messages = scanner.invoke(exchange(), config)
    return messages, HANDLE.search(messages[-1].text)[0]


def test_files_are_private_named_by_content_and_read_back_exactly(tmp_path):
    scanner = ToolOutputOffloadScanner(200, tmp_path / "new")
    assert not (tmp_path / "new").exists()
    messages, handle = offloaded(scanner)
    asyncio.run(scanner.ainvoke(exchange(id="other")))
    (file,) = Path(scanner.scratch_dir).iterdir()
    assert messages[-1].text.startswith(f"[Output saved to {file}. ")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file, file.parent)] == [0o600, 0o700]
    assert read_back(messages, handle) == read_back(exchange(), handle) == TEXT
    file.write_text("damaged")
    with pytest.raises(Exception, match="no longer available"):
        recall(messages, handle)
    assert read_back(*offloaded(scanner)) == TEXT


def test_the_default_directory_is_temporary(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    scanner = ToolOutputOffloadScanner(200)
    assert scanner.scratch_dir in offloaded(scanner)[0][-1].text
    assert Path(scanner.scratch_dir).parent == tmp_path


def test_old_results_are_not_written_again(tmp_path):
    scanner, messages = ToolOutputOffloadScanner(200, tmp_path), history(3)
    scanner.invoke(messages[:5])
    for file in tmp_path.iterdir():
        file.unlink()
    scanner.invoke(messages)
    assert len(list(tmp_path.iterdir())) == 1


def test_a_directory_that_cannot_be_made_keeps_the_content_and_warns(tmp_path, caplog):
    (tmp_path / "file").touch()
    folder = tmp_path / "file" / "below"
    result = ToolOutputOffloadScanner(200, folder).scan_messages(exchange())
    assert not result["passed"] and result["rewritten_messages"] is None and "kept whole" in caplog.text
    with pytest.raises(OSError):
        ToolOutputOffloadScanner(200, folder, "raise").invoke(exchange())


def test_recalled_pages_and_media_stay(tmp_path):
    image = {"type": "image", "url": "https://example.com/a.png"}
    for messages in (exchange(name="recall_context"), exchange([{"type": "text", "text": TEXT}, image])):
        assert ToolOutputOffloadScanner(200, tmp_path).invoke(messages) == messages


def test_a_forged_location_reads_nothing(tmp_path):
    messages, handle = offloaded(ToolOutputOffloadScanner(200, tmp_path))
    plain, named, link = tmp_path / "notes.txt", tmp_path / f"{'a' * 32}.txt", tmp_path / f"{'b' * 32}.txt"
    plain.write_text("private")
    named.write_text("private")
    link.symlink_to(plain)
    for location in (str(plain), str(named), str(link), str(tmp_path), "store:x", "\0", 7):
        with pytest.raises(Exception, match="no longer available"):
            recall([*messages[:-1], tagged(messages[-1], offloaded=location)], handle)


def test_a_store_keeps_threads_apart():
    store = InMemoryStore()
    messages, handle = offloaded(ToolOutputOffloadScanner(200, store=store), thread("a.b"))
    assert recall(messages, handle, store=store, thread_id="a.b") == TEXT
    with pytest.raises(Exception, match="no longer available"):
        recall(messages, handle, store=store, thread_id="other")


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize("place", ["files", "store"])
def test_a_graph_that_holds_only_the_marker_recalls_the_result(place, mode, tmp_path):
    def script(messages):
        handle = HANDLE.search(messages[-1].text)
        return call("recall_context", "r", handle=handle[0]) if handle else "Done."

    store = InMemoryStore()
    scanner = ToolOutputOffloadScanner(
        200, **{"store": store} if place == "store" else {"scratch_dir": tmp_path}
    )
    agent = GuardrailMiddleware(
        create_agent(Scripted(script=script), [recall_context], store=store), [scanner]
    )
    messages = ask(agent, exchange(), mode=mode)
    assert messages[2].text.startswith("[Output saved to") and messages[-2].text == TEXT
