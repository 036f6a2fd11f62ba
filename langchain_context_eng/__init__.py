"""Keeps every LangChain and LangGraph model request valid, inside the window and cheap."""

import lazy_loader

# Names load on first use, from the list in `__init__.pyi`, so that the command starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
