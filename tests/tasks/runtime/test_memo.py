import json
from dataclasses import replace
from datetime import date

import pytest

from calendars.days import Days
from servers.models import Server
from tasks.engine import controls, specs
from tasks.runtime import memo
from tasks.runtime.resolution import resolve
from tasks.runtime.spec import ClaimedAttempt
from tests.support.factories import make_task


def claimed(engine, **options):
    task = make_task("load", **options)
    controls.launch(task, "operator")
    return ClaimedAttempt.of(*engine.claim()), specs.load([task.pk])[task.pk]


def test_it_gives_back_the_values_and_the_server_but_not_the_command(engine):
    server = Server.objects.create(name="db1", type="ssh", host="db1", password="hunter2")
    day = {"name": "day", "type": "date", "value": "due-1d"}
    config = {"command": "true", "warning_codes": [4]}
    attempt, spec = claimed(engine, server=server, parameters=[day], config=config)
    spec = replace(spec, calendar=Days(frozenset([(date(2027, 1, 1), "New Year")]), "ES"))
    text = memo.sealed(attempt, spec, ["warning_codes"])
    assert "hunter2" not in text
    read_attempt, read_spec = memo.read(text)
    assert (read_attempt, read_spec.calendar) == (attempt, spec.calendar)
    assert read_spec.server.connection == spec.server.connection
    assert read_spec.task.config == {"warning_codes": [4]}
    assert resolve(read_spec, attempt, attempt.due_at) == resolve(spec, attempt, attempt.due_at)


def test_fields_of_another_release_are_passed_over_and_another_format_is_refused(engine):
    stored = json.loads(memo.write(*claimed(engine), ()))
    stored["spec"]["task"]["colour"] = "green"
    del stored["spec"]["task"]["needs_approval"]
    assert memo.read(json.dumps(stored))[1].task.name == "load"
    with pytest.raises(memo.Unreadable, match="later version"):
        memo.read(json.dumps(stored | {"format": memo.FORMAT + 1}))


@pytest.mark.parametrize(
    ("text", "cause"), [("{}", "damaged"), ("gAAAA", "No key"), ("", "No key")]
)
def test_one_that_cannot_be_read_says_why(text, cause):
    with pytest.raises(memo.Unreadable, match=cause):
        memo.read(text)
