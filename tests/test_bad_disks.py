"""A scratch directory that the operating system will not let us write to."""

import os
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from langchain_core.messages import ToolMessage

from langchain_context_eng import ToolOutputOffloadScanner

from .promises import Driver, assert_kept
from .support import call, each_entry, history, prose

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits and permissions")

TEXT = prose(200_000)
NOBODY = 65_534


@contextmanager
def full(folder):
    """The kernel ends any write that takes a file past the limit, as it does on a full disk."""
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(TEXT) // 2, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@contextmanager
def read_only(folder):
    user = os.geteuid()
    folder.chmod(0o555)
    os.seteuid(user or NOBODY)  # permissions do not bind root
    try:
        yield
    finally:
        os.seteuid(user)
        folder.chmod(0o700)


@each_entry
@pytest.mark.parametrize(("fault", "cause"), [(full, "File too large"), (read_only, "Permission denied")])
def test_the_run_goes_on_with_nothing_lost_and_saves_once_it_can(entry, fault, cause):
    def result(text):
        return [*history(0), call("export", "../a"), ToolMessage(text, tool_call_id="../a")]

    with TemporaryDirectory() as name:
        folder = Path(name)
        driver = Driver(entry, model_limit=8_000, scanners=[ToolOutputOffloadScanner(200, folder)])
        driver.send(result(prose(300)), "earlier")  # so that nothing is left to import as another user
        (earlier,) = folder.iterdir()
        with fault(folder):
            sent = driver.send(result(TEXT))
        assert_kept(sent, 8_000)
        assert [cause in event.error for event in sent.events.events if event.error] == [True]
        assert list(folder.iterdir()) == [earlier]
        assert driver.send(result(TEXT), "later").request[-1].text.startswith(f"[Output saved to {folder}")
