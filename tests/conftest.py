import os

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver


@pytest.fixture(params=["memory", "postgres"])
def saver(request):
    if request.param == "memory":
        yield InMemorySaver()
        return
    if not (url := os.environ.get("CONTEXT_ENG_POSTGRES_URL")):
        pytest.skip("no PostgreSQL: set CONTEXT_ENG_POSTGRES_URL, as .ci/run does")
    with PostgresSaver.from_conn_string(url) as postgres:
        postgres.setup()
        postgres.delete_thread("t")
        yield postgres
