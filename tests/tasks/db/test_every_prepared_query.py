"""Each `@prepared` function in the source gives what its plain queryset gives.

A new one is found, and gets its rows and its arguments, without a change here.
"""

import re
from collections.abc import Collection
from datetime import date, datetime, timedelta
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import get_type_hints

import pytest
from django.db import transaction
from django.db.models import Model
from django.utils import timezone

from tasks.db.prepared import REGISTRY
from tests.tasks.db.made_up_rows import LONG, NUMBERS, TEXTS, MadeUpRows

ROOT = Path(__file__).parents[3]
PACKAGES = ("calendars", "reports", "scheduler_site", "servers", "tasks")
MOST_CALLS = 60
MOST_FILLINGS = 10


def prepared_in_the_source():
    found = []
    for path in sorted(path for name in PACKAGES for path in (ROOT / name).rglob("*.py")):
        if count := len(re.findall(r"^ *@prepared\b", path.read_text(), re.MULTILINE)):
            module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
            module = import_module(module.removesuffix(".__init__")).__name__
            registered = [each for each in REGISTRY if each.__module__ == module]
            assert len(registered) == count, f"{module} must prepare its queries on import"
            found += registered
    assert found
    return found


def placeholder(kind, position):
    """An argument for a first look at a query, before there are rows. Each is recognisable."""
    number, text = 20_000 + position, f"?{position}"
    values = {int: number, str: text, Collection[int]: [number], Collection[str]: [text]}
    return (values | {bool: True, datetime: timezone.now(), Collection[date]: [date.min]})[kind]


def candidates(kind, placeholder, rows):
    ids = sorted({*NUMBERS, *(pk for some in rows.ids.values() for pk in some)})
    texts, now = sorted(rows.texts), timezone.now()
    if kind in (int, str):
        return [*(rows.commonest_for(placeholder) or (ids if kind is int else TEXTS)), placeholder]
    dates = [timezone.localdate() + timedelta(days=count) for count in range(60)]
    return {
        Collection[date]: [dates, set(dates[::2]), []],
        bool: [False, True],
        datetime: [now, now - 2 * LONG, now + 2 * LONG],
        Collection[int]: [ids, set(ids[::2]), []],
        Collection[str]: [texts, set(texts[::2]), []],
    }[kind]


def contents(row, above=()):
    """All that is loaded into a model, with its related rows. Other rows stay as they are."""
    if not isinstance(row, Model):
        return row
    cells = {name: value for name, value in sorted(vars(row).items()) if name != "_state"}
    related = {
        name: contents(other, (*above, row))
        for name, other in sorted(row._state.fields_cache.items())
        if not any(other is each for each in above)
    }
    return type(row), cells, related, row._state.db, row._state.adding


def comparable(rows, is_ordered):
    """As text, which also tells True from 1 and a tuple from a list."""
    texts = [repr(contents(row)) for row in rows]
    return texts if is_ordered else sorted(texts)


def compare_on_made_up_rows(query, seed):
    """Returns whether that proved anything: some rows matched, and the arguments mattered."""
    build = query.__wrapped__
    kinds = [kind for name, kind in get_type_hints(build).items() if name != "return"]
    placeholders = [placeholder(kind, position) for position, kind in enumerate(kinds)]
    rows = MadeUpRows(build(*placeholders), placeholders, seed)
    choices = [candidates(*each, rows) for each in zip(kinds, placeholders, strict=True)]
    calls, answers = list(product(*choices)), set()
    for arguments in rows.random.sample(calls, min(len(calls), MOST_CALLS)):
        plain = build(*arguments)
        expected = comparable(plain, plain.ordered)
        assert comparable(query(*arguments), plain.ordered) == expected
        answers.add(tuple(expected))
    return len(answers) > 1 if kinds else any(answers)


@pytest.mark.parametrize(
    "query", prepared_in_the_source(), ids=lambda each: f"{each.__module__}.{each.__name__}"
)
def test_it_gives_what_its_plain_queryset_gives(db, clock, query):
    for seed in range(MOST_FILLINGS):
        with transaction.atomic():
            if compare_on_made_up_rows(query, seed):
                return
            transaction.set_rollback(True)
    pytest.fail("No made-up rows matched, or the arguments changed nothing: see made_up_rows.py.")
