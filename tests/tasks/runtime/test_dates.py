"""The dates that an attempt is given. The clock starts on Monday 4 January 2027."""

from datetime import date, time

import pytest

from calendars.models import Calendar, Holiday
from tasks import output
from tasks.engine import controls
from tasks.models import Execution
from tests.support.factories import make_task

WORKDAY_BEFORE = {"name": "day", "type": "date", "value": "business-1wd"}


def closed_on(*days):
    calendar = Calendar.objects.create(name=str(days))
    Holiday.objects.bulk_create(Holiday(calendar=calendar, date=day) for day in days)
    return calendar


def printed(task):
    return output.text(task.executions.latest("pk")).strip()


@pytest.mark.parametrize("stored", [date(2026, 12, 31), None])
def test_a_command_and_a_path_get_the_business_date(attempt, tmp_path, stored):
    expected = stored or date(2027, 1, 3)
    (tmp_path / f"{expected:%d%m}.csv").touch()
    exists = {"file_exists": {"path": f"{tmp_path}/${{DUELINE_BUSINESS_DATE:%d%m}}.csv"}}
    _result, text = attempt(
        'echo "$DUELINE_BUSINESS_DATE $DUELINE_DUE_DATE"',
        day_starts=time(23, 59),
        preconditions=[exists],
        claimed={"business_date": stored},
    )
    assert text == f"{expected} 2027-01-04\n"


def test_workdays_are_those_of_the_nearest_calendar_also_in_a_run_again(engine):
    new_year = date(2027, 1, 1)
    fields = {"command": 'echo "$day"', "parameters": [WORKDAY_BEFORE]}
    own = make_task("own", calendar=closed_on(), **fields)
    near, far, alone = (make_task(name, **fields) for name in ("near", "far", "alone"))
    inner = make_task("inner", members=[own, near], calendar=closed_on(new_year))
    plain = make_task("plain", members=[far])
    outer = make_task(
        "outer", members=[inner, plain], calendar=closed_on(new_year, date(2026, 12, 31))
    )
    controls.launch(outer, "operator")
    controls.launch(alone, "operator")
    engine.run_all()
    expected = ["2027-01-01", "2026-12-31", "2026-12-30", "2027-01-01"]
    assert list(map(printed, [own, near, far, alone])) == expected

    for step in (near, far):
        controls.run_again(step.executions.get(), "operator")
    engine.run_all()
    assert [printed(near), printed(far)] == expected[1:3]


def test_the_day_condition_has_the_workflows_calendar(engine):
    first = [{"day": {"workday": 1, "of": "month"}}]
    step = make_task("step", "echo ran", only_if=first)
    group = make_task("group", members=[step], calendar=closed_on(date(2027, 1, 1)))
    controls.launch(group, "operator")
    engine.run_all()
    assert printed(step) == "ran"


def test_a_format_is_for_the_command_alone(engine):
    day = {"name": "day", "type": "date", "source": "variable", "value": "business-2d"}
    step = make_task("step", 'echo "$day"', parameters=[day | {"value": "business"}])
    task = make_task("load", 'echo "$day"', parameters=[day | {"format": "%m%d"}], blocking=[step])
    first = controls.launch(task, "operator")
    engine.run_all()
    assert (printed(task), printed(step)) == ("0102", "2027-01-02")
    task.parameters.update(value="business")
    controls.run_again(Execution.objects.get(pk=first.pk), "operator")
    engine.run_all()
    assert (task.executions.count(), printed(task)) == (2, "0102")
