"""Where offloaded results are kept. Each is named by its content, which is checked when it is read back."""

from __future__ import annotations

import hashlib
import os
import re
import tempfile
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from langgraph.store.base import BaseStore

from ..effects import Effect, blocking
from ..messages.content import as_bytes

_IN_STORE = "store:"
_FILE_NAME = re.compile(r"[0-9a-f]{32}\.txt")


def name_of(text: str) -> str:
    return hashlib.sha256(as_bytes(text)).hexdigest()[:32]


class Files:
    """A directory, made on first use. Without one, a private temporary directory."""

    def __init__(self, directory: str | os.PathLike[str] | None) -> None:
        self._given = None if directory is None else os.path.abspath(os.path.expanduser(directory))

    @cached_property
    def _chosen(self) -> str:
        return self._given or tempfile.mkdtemp(prefix="context_eng_")

    @property
    def directory(self) -> str:
        os.makedirs(self._chosen, mode=0o700, exist_ok=True)
        return self._chosen

    def saving(self, text: str, thread: str | None) -> Effect:
        """Gives the location."""
        return blocking(partial(self._save, text))

    def _save(self, text: str) -> str:
        directory = self.directory
        path = os.path.join(directory, f"{name_of(text)}.txt")
        if _read_file(path) != text:
            descriptor, draft = tempfile.mkstemp(dir=directory, prefix=".")  # readable by its owner alone
            try:
                with open(descriptor, "wb") as file:
                    file.write(as_bytes(text))
                os.replace(draft, path)
            except BaseException:
                os.unlink(draft)
                raise
        return path


class Store:
    """A LangGraph store, with a namespace for each thread."""

    def __init__(self, store: BaseStore) -> None:
        self._store = store

    def saving(self, text: str, thread: str | None) -> Effect:
        """Gives the location."""
        name = name_of(text)
        item = _namespace(thread), name, {"text": text}

        def put() -> str:
            self._store.put(*item, index=False)
            return _IN_STORE + name

        async def aput() -> str:
            await self._store.aput(*item, index=False)
            return _IN_STORE + name

        return Effect(put, aput)


def read_offloaded(location: object, store: BaseStore | None, thread: str | None) -> str | None:
    """Callers can forge a message's location, so only content that matches its name is given out."""
    if not isinstance(location, str):
        return None
    if location.startswith(_IN_STORE):
        name = location.removeprefix(_IN_STORE)
        item = None if store is None else store.get(_namespace(thread), name)
        text = item.value.get("text") if item else None
    else:
        name, text = Path(location).stem, _read_file(location)
    return text if isinstance(text, str) and name_of(text) == name else None


def _read_file(location: str) -> str | None:
    path = Path(location)
    with suppress(OSError, ValueError):
        if _FILE_NAME.fullmatch(path.name) and path.is_file() and not path.is_symlink():
            return path.read_bytes().decode("utf-8", "surrogatepass")
    return None


def _namespace(thread: str | None) -> tuple[str, ...]:
    # A label can be neither empty nor hold a full stop, and a thread's id can.
    return "context_eng", "offloaded", "no_thread" if thread is None else name_of(thread)
