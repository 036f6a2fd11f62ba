"""The benchmark of evidence, on a chat of our own."""

import json

import pytest
from langchain_core.messages import convert_to_openai_messages

from benchmarks import evidence
from langchain_context_eng.tokens.counter import DEFAULT_COUNTER

from .test_selection import HOTEL, QUESTION, chat


def test_it_tells_a_memory_from_trimming(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(evidence.ce, "TiktokenCounter", lambda: DEFAULT_COUNTER)  # which needs no download
    questions = [{"question": QUESTION, "evidence": [HOTEL]}]
    saved = {"messages": convert_to_openai_messages(chat()), "questions": questions}
    (tmp_path / "trip.json").write_text(json.dumps(saved))
    evidence.main([str(tmp_path), "--windows", "3000"])
    rows = [[cell.strip() for cell in line.split("|")] for line in capsys.readouterr().out.splitlines()[3:6]]
    assert {row[2]: row[3] for row in rows} == {"trim": "0.0%", "retrieval": "100.0%", "ours": "100.0%"}


def test_a_file_that_is_no_labelled_chat_is_named(tmp_path, capsys):
    (tmp_path / "notes.json").write_text("{}")
    with pytest.raises(SystemExit):
        evidence.main([str(tmp_path)])
    assert "notes.json is not a chat" in capsys.readouterr().err
