"""What the page's script needs. Each text is stored once, and a request as its change from the one before."""

from __future__ import annotations

import json
from typing import Any

from ..lives import Form, Life, Lives
from ..timeline import KINDS
from .rendering import visible


def explorer_data(lives: Lives) -> dict[str, Any]:
    numbers: dict[Form, int] = {}

    def number(form: Form) -> int:
        return numbers.setdefault(form, len(numbers))

    def life_data(life: Life) -> dict[str, Any]:
        stretches = [
            {
                "start": each.start,
                "end": each.end,
                "form": number(each.form) if each.form else None,
                "why": "" if each.form and each.form.is_whole else lives.why(each),
            }
            for each in life.stretches
            if each.form or life.original.origin is not None
        ]
        return {"form": number(life.original), "source": visible(life.source), "stretches": stretches}

    frames, tools = lives.timeline.frames, lives.timeline.tools
    return {
        "lives": list(map(life_data, (*lives.messages, *lives.inserted))),
        "requests": [
            {
                "kept": frame.kept,
                "added": list(map(number, added)),
                "tokens": frame.tokens,
                "note": frame.refusal or frame.compaction,
                "refused": bool(frame.refusal),
            }
            for frame, added in zip(frames, lives.added, strict=True)
        ],
        "forms": list(map(_form_data, numbers)),
        "tools": {
            "names": visible(", ".join(tools.names)),
            "schemas": visible(json.dumps(list(tools.schemas), ensure_ascii=False, indent=1, default=str)),
        },
        "labels": KINDS,
    }


def _form_data(form: Form) -> dict[str, Any]:
    entry = form.entry
    return {
        "text": visible(form.text),
        "kind": entry.kind,
        "role": entry.role,
        "tokens": entry.tokens,
        "origin": form.origin,
        "whole": form.is_whole or form.origin is None,
    }
