"""The notebooks run from top to bottom, offline or against a provider."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from .command import provider_as_openai
from .providers import Provider

NOTEBOOKS = Path(__file__).resolve().parents[1] / "notebooks"
EXPECTED = {
    "quick-start": (
        "pool resized from 64 to 4",
        "My order number is 48213",
        "was shown in requests",
        "Context telemetry",
    ),
    "deep-dive": ("Recipe of cell-04", "handle h", "image/png"),
    "from-trim-messages": ("trim_messages:   Walnut cake", "ContextPipeline: Lemon sorbet"),
}


def outputs_of(name, folder):
    notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": folder}}).execute()
    return outputs_in(notebook)


def outputs_in(notebook):
    return str([cell.get("outputs") for cell in notebook.cells])


def test_every_notebook_is_tested_and_saved_with_its_outputs():
    saved = {path.stem: outputs_in(nbformat.read(path, as_version=4)) for path in NOTEBOOKS.glob("*.ipynb")}
    assert set(saved) == set(EXPECTED)
    for name, outputs in saved.items():
        assert all(text in outputs for text in EXPECTED[name]), "run python -m scripts.notebooks"
        assert "stderr" not in outputs


@pytest.mark.parametrize("name", EXPECTED)
def test_runs_offline(name, tmp_path, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    outputs = outputs_of(name, tmp_path)
    assert [text for text in EXPECTED[name] if text not in outputs] == []
    assert "could not find" not in outputs


def test_a_key_brings_in_a_real_model(tmp_path, monkeypatch):
    with Provider("openai", script=["Poached pears."]) as provider:
        provider_as_openai(provider, monkeypatch)
        assert "ContextPipeline: Poached pears." in outputs_of("from-trim-messages", tmp_path)
    assert len(provider.requests) == 2 and not provider.rejections
