"""Filling in the templates, where every value is escaped."""

from __future__ import annotations

import re
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ...validators.catalogue import FINDING_CODES

# Controls but tab and newline, lone surrogates, and marks that reorder the text around them.
_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")

_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
_templates.filters["number"] = "{:,}".format
_templates.globals["rules"] = FINDING_CODES


def render(template: str, **values: Any) -> str:
    script = files(__package__).joinpath("templates", "explorer.js").read_text(encoding="utf-8")
    # The page's policy lets this script run, by its hash, and no other.
    digest = b64encode(sha256(script.encode()).digest()).decode()
    return visible(_templates.get_template(template).render(values, script=script, script_hash=digest))


def visible(text: str) -> str:
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], text)
