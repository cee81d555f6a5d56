import json

import pytest
from django.core.exceptions import ValidationError
from hypothesis import given
from hypothesis import strategies as st

from scheduler_site.definitions.parsing.errors import Problem
from scheduler_site.definitions.parsing.files import MAX_BYTES, DefinitionFile, as_yaml

CLEAN = "tasks:\n  - name: café\n    command: |\n      a\n      b\n"
DOCUMENT = {"tasks": [{"name": "café", "command": "a\nb\n"}]}

texts = st.text(st.characters(codec="utf-8", exclude_characters="\x00")) | st.sampled_from(
    ["null", "<<", "~", "! x", "a\x85b\n", " a\n", "a\r\nb", "a \n\n", "😀"]
)


def read(data):
    return DefinitionFile("f.yaml", data if isinstance(data, bytes) else data.encode()).document


def test_scalars_stay_what_was_typed():
    assert read("[10:30, no, 007, 1.50, ~, 2027-01-01, 'null', null]") == [
        *("10:30", "no", "007", "1.50", "~", "2027-01-01", "null", None)
    ]


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        f"# A title\n\n---\n{CLEAN}...\n",
        f"{CLEAN}---\n",
        json.dumps(DOCUMENT, indent="\t"),
    ],
)
def test_files_as_editors_save_them_read_alike(data):
    assert read(data) == DOCUMENT


@given(st.dictionaries(texts, texts | st.lists(texts, max_size=2), min_size=1, max_size=3))
def test_any_text_comes_back_from_yaml_and_from_json(document):
    assert read(as_yaml(document)) == document
    assert read(json.dumps(document)) == document


def test_anchors_and_merges_share_keys():
    assert read("- &base {a: 1, b: 2}\n- {b: 3, <<: *base}")[1] == {"a": "1", "b": "3"}


def test_a_problem_is_shown_with_the_line_of_its_nearest_key():
    file = DefinitionFile("f.yaml", CLEAN.encode())
    assert (
        str(file.locate(Problem(("tasks", 0, "command"), "Bad.")))
        == "f.yaml:3: tasks[0].command: Bad."
    )
    assert file.locate(Problem(("tasks", 0, "absent"), "Bad.")).line == 2


def doubling(first):
    return f"a0: &a0 {first}\n" + "".join(
        f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("a: 1\nb: 2\na: 3", "f.yaml:3: The key “a” is given twice, first on line 1"),
        ("a:\n\tb: 1", "f.yaml:2: .*not tabs"),
        ("a: 1\ncommand: echo a: b", "f.yaml:2: .*quotes"),
        ("version:\xa01\ntasks: []", "f.yaml:2: .*non-breaking"),
        ("```yaml\nversion: 1\n```", "f.yaml:1: .*Remove the lines"),
        ('// Nightly\n{\n"version": 1}', "Remove the comment on top"),
        ("command: ! grep x", "f.yaml:1: .*“!”"),
        ("a: !!python/object:os.system x", "“!”"),
        ("a: 1\n---\nb: 2", "f.yaml:3: A second document"),
        ("a: {{b}}", "A key must be text"),
        ("a: 1\nb: café".encode("cp1252"), "f.yaml:2: This is not UTF-8"),
        ("a: \x00", "not UTF-8 text"),
        ("a: &a [*a]", "anchor"),
        pytest.param("[" * 1_000_000, "nest", id="unbounded"),
        pytest.param("- " * 21 + "a", "nested more than 20", id="deep"),
        pytest.param(doubling("x"), "aliases", id="many values"),
        pytest.param(doubling("x" * 100_000), "aliases", id="long values"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(data, message):
    with pytest.raises(ValidationError, match=message):
        read(data)


def test_a_file_over_fifty_megabytes_is_refused():
    with pytest.raises(ValidationError, match="50 MB"):
        read(b"#" * (MAX_BYTES + 1))
