"""A LangSmith server that keeps the runs which the real client posts."""

from typing import NamedTuple

import pytest
from langchain_core.tracers import LangChainTracer
from langsmith import Client

from .loopback import Loopback


class Run(NamedTuple):
    name: str
    parent: str | None
    """The parent run's name."""
    inputs: dict | None
    outputs: dict | None
    raw: dict
    """Everything that was posted, such as `id`, `parent_run_id`, `error`, `tags` and `extra`."""


class LangSmith(Loopback):
    def __enter__(self):
        self._runs = {}
        super().__enter__()
        self.client = Client(api_url=self.url, api_key="unused", tracing_mode="langsmith")
        return self

    def __exit__(self, *error):
        self.client.flush()
        self.client.cleanup()
        super().__exit__(*error)

    def tracer(self):
        """A callback handler that traces to this server."""
        return LangChainTracer(client=self.client, project_name="tests")

    def runs(self):
        """Every run so far, parents first, once the client has sent what it holds."""
        self.client.flush()
        names = {id_: run["name"] for id_, run in self._runs.items()}
        return [
            Run(run["name"], names.get(run.get("parent_run_id")), run.get("inputs"), run.get("outputs"), run)
            for run in sorted(self._runs.values(), key=lambda run: run["dotted_order"])
        ]

    def respond(self, path, body):
        if path == "/info":
            # Steers the client to plain JSON batches, from compressed multipart.
            limits = {"size_limit": 100, "size_limit_bytes": 20_000_000, "use_multipart_endpoint": False}
            threads = {
                "scale_up_qsize_trigger": 1000,
                "scale_up_nthreads_limit": 1,
                "scale_down_nempty_trigger": 4,
            }
            return 200, {"batch_ingest_config": limits | threads}
        assert path == "/runs/batch", f"unexpected request to {path}"
        for run in [*body.get("post", ()), *body.get("patch", ())]:
            # A run's start can arrive after its end, and must not blank its outputs.
            held = self._runs.setdefault(run["id"], {})
            held.update({k: v for k, v in run.items() if v or (v is not None and not held.get(k))})
        return 202, {}


@pytest.fixture
def langsmith_server():
    with LangSmith() as server:
        yield server
