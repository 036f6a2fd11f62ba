"""Runs each notebook offline, and saves it with its outputs: python -m scripts.notebooks"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient

ROOT = Path(__file__).resolve().parents[1]

if __name__ == "__main__":
    os.environ.pop("OPENAI_API_KEY", None)
    for path in sorted((ROOT / "notebooks").glob("*.ipynb")):
        notebook = nbformat.read(path, as_version=4)
        with TemporaryDirectory() as folder:  # for the files that they write
            resources = {"metadata": {"path": folder}}
            NotebookClient(
                notebook, record_timing=False, coalesce_streams=True, resources=resources
            ).execute()
        nbformat.write(notebook, path)
