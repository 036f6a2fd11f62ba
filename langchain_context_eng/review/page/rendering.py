"""Filling in the templates, where every value is escaped."""

from __future__ import annotations

import re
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
_templates.filters["number"] = "{:,}".format
_templates.globals["rules"] = FINDING_CODES


def render(template: str, **values: Any) -> str:
    html = _templates.get_template(template).render(values)
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], html)
