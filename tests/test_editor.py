import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from langchain_context_eng import TokenEditor

any_text = st.text(st.characters(), max_size=40)  # lone surrogates too


def values(editor):
    return [editor.span(token) for token in editor.ids]


@pytest.mark.parametrize(
    "tokens",
    [
        ["Hello", " ", "world", "!"],
        ["don't", "  \r\n", "snake_case2", "(", ")"],
        ["我", "用", "Python", "写", "。"],
        ["cafe\u0301", " ", "हिन्दी", " ", "한국어"],
        ["ok", "👨‍👩‍👧", "👍🏽", "🇫🇷", "🇩🇪", "1️⃣"],
        ["か\u3099", "น้ำ"],
    ],
)
def test_tokens_are_words_and_whole_characters(tokens):
    assert values(TokenEditor("".join(tokens))) == tokens


def test_reads_and_writes_the_json_form():
    words = {"BAli9": "Hello", "I0PY9": " ", "88krG": "world", "4qSzY": "!"}
    saved = {"tokens": {key: {"value": word} for key, word in words.items()}, "order": list(words)}
    editor = TokenEditor.from_json(json.dumps(saved))
    assert editor.to_dict() == saved
    editor.insert(" beautiful", "BAli9")
    assert str(editor) == "Hello beautiful world!"


def test_edits_leave_other_ids_alone():
    editor = TokenEditor("A trip to Paris in May.")
    assert editor.replace("New York", "7") == ["13", "14", "15"]
    editor.delete("8", "11")
    editor.insert("> ", None)
    assert str(editor) == "> A trip to New York."
    assert editor.span("3", "12") == "trip to New York."
    assert editor.span(3) == "trip"


def test_a_spent_id_stays_spent_after_saving():
    editor = TokenEditor("one two")
    editor.delete("3")
    assert TokenEditor.from_json(editor.to_json()).insert("three", "2") == ["4"]


@settings(derandomize=True, deadline=None, database=None)
@given(any_text, st.data())
def test_edits_match_string_slicing_and_survive_saving(text, data):
    editor = TokenEditor(text)
    for _ in range(4):
        assert str(editor) == text
        twin = TokenEditor.from_dict(editor.to_dict())
        new, ids, before = data.draw(any_text), editor.ids, values(editor)
        first = data.draw(st.integers(0, len(ids)))
        stop = data.draw(st.integers(first, len(ids)))
        for each in (editor, twin):
            if first == stop:
                each.insert(new, ids[first - 1] if first else None)
            else:
                each.replace(new, ids[first], ids[stop - 1])
        text = "".join([*before[:first], new, *before[stop:]])
        assert twin.to_dict() == editor.to_dict()
        assert set(ids[:first] + ids[stop:]) == set(ids) & set(editor.ids)
    assert str(editor) == text


@pytest.mark.parametrize(
    ("edit", "error", "message"),
    [
        (lambda e: e.insert("x", "99"), ValueError, "unknown token id '99'"),
        (lambda e: e.delete("1", "99"), ValueError, "unknown token id '99'"),
        (lambda e: e.replace("x", "3", "1"), ValueError, "reversed: token '1' comes before token '3'"),
        (lambda e: e.replace(None, "1"), TypeError, "text must be a string"),
        (lambda e: e.show(" "), ValueError, "phrase"),
        (lambda e: e.show("one", around=-1), ValueError, "around"),
    ],
)
def test_a_refused_edit_changes_nothing(edit, error, message):
    editor = TokenEditor("one two")
    with pytest.raises(error, match=message):
        edit(editor)
    assert editor.to_dict() == TokenEditor("one two").to_dict()


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ([], "expected an object"),
        ({"tokens": {}, "order": ["a"]}, "'a', which is not an id"),
        ({"tokens": {"a": {"value": "x"}}, "order": ["a", "a"]}, "twice"),
        ({"tokens": {"a": {"value": "x"}}, "order": []}, "missing from 'order'"),
        ({"tokens": {"a": "x"}, "order": ["a"]}, "no string 'value'"),
        ({"tokens": {}, "order": [], "next_id": "7"}, "next_id"),
    ],
)
def test_inconsistent_json_is_refused(saved, message):
    with pytest.raises(ValueError, match=message):
        TokenEditor.from_dict(saved)


def test_show_gives_ids_only_around_the_phrase():
    editor = TokenEditor("Find a hotel for my trip to\nParis. Then book it.")
    assert editor.show("TO paris", around=1) == "trip[11] to[13]\\nParis[15].[16]"
    assert editor.show("Find", around=1) == "Find[1] a[3]"
    assert editor.show("Rome") == "No match for 'Rome'."
    assert TokenEditor("我想去巴黎玩").show("巴黎", around=0) == "巴[4]黎[5]"


def test_show_counts_the_matches_it_leaves_out():
    shown = TokenEditor("go go go go").show("go", around=0, limit=2)
    assert shown == "go[1]\ngo[3]\n(2 more; give a longer phrase)"
