"""The reference page is the docstrings of today's public names."""

import langchain_context_eng
from scripts import reference


def test_every_public_name_has_a_docstring():
    assert [name for name in langchain_context_eng.__all__ if not reference.description(name)] == []


def test_the_page_is_up_to_date():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "run python -m scripts.reference"


def test_an_entry_has_its_signature_with_real_defaults_and_its_fields():
    entry = reference.entry("Prices", set())
    assert entry.startswith("**`Prices(cache_read=0.1,") and "\n- `output`: " in entry
    assert "model_limit=200000" in reference.entry("review_context", set())
