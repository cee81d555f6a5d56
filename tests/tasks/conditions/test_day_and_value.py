from datetime import date
from decimal import Decimal
from importlib.metadata import EntryPoint, entry_points

import pytest

from calendars.days import Days
from dueline import Context, Failure
from tasks import plugins
from tasks.conditions.weekday import Weekday

#: Friday 29 January is a holiday, so Thursday is the month's last workday.
CALENDAR = Days(frozenset([(date(2027, 1, 29), "Closed")]))


def check(kind, given, **fields):
    condition = plugins.conditions()[kind]
    form = condition.form(given)
    assert form.is_valid(), form.errors
    # What is stored is read again with each edit.
    assert condition.form(form.cleaned_data).is_valid()
    return condition.check(form.cleaned_data, Context(**fields))


@pytest.mark.parametrize(
    ("given", "days"),
    [
        ({"workday": -1, "of": "month"}, [28]),
        ({"day": "last", "of": "month"}, [31]),
        ({"workday": 1, "of": "week", "start": "2027-01-05"}, [11, 18, 25]),
        ({"weekdays": "fri-sat", "end": "2027-01-08"}, [1, 2, 8]),
        ({"open": True, "start": "2027-01-28"}, [28, 30, 31]),
    ],
)
def test_day_chooses_business_dates(given, days):
    def is_met(day):
        return not check("day", given, business_date=date(2027, 1, day), calendar=CALENDAR)

    assert list(filter(is_met, range(1, 32))) == days


def test_day_says_why_it_is_unmet():
    assert check("day", {"workday": -1, "of": "month"}, business_date=date(2027, 1, 4)) == (
        "Its business date is Monday 2027-01-04,"
        " and it runs only on the last workday of each month."
    )
    closed = {"business_date": date(2027, 1, 29), "calendar": CALENDAR}
    assert "only on the open days of its calendar." in check("day", {"open": True}, **closed)


@pytest.mark.parametrize(
    ("value", "given", "is_met"),
    [
        ("10", {"above": 9}, True),
        (0, {"above": 0}, False),
        (Decimal("0.5"), {"above": 0, "below": "1"}, True),
        (" 1.50", {"equals": 1.5}, True),
        ("0.0", {"differs": 0}, False),
        ("north", {"equals": "North"}, False),
        ("", {"differs": ""}, False),
        ("a.csv", {"differs": '""'}, True),
        (True, {"equals": "yes"}, True),
        (False, {"equals": False}, True),
        (date(2027, 1, 4), {"equals": "2027-01-04"}, True),
    ],
)
def test_value_compares(value, given, is_met):
    assert (check("value", {"name": "x", **given}, parameters={"x": value}) is None) == is_met


@pytest.mark.parametrize("value", ["many", "", None, "NaN"])
def test_what_is_no_number_is_an_error_and_not_unmet(value):
    with pytest.raises(Failure, match="The value of x is not a number"):
        check("value", {"name": "x", "above": 0}, parameters={"x": value})


def test_value_prints_no_secret():
    fields = {"parameters": {"x": "hunter2"}, "secret_names": {"x"}}
    assert "hunter" not in check("value", {"name": "x", "differs": "hunter2"}, **fields)
    with pytest.raises(Failure, match="it is secret"):
        check("value", {"name": "x", "above": 0}, **fields)


@pytest.mark.parametrize(
    ("kind", "given", "field"),
    [
        ("day", {}, "__all__"),
        ("day", {"workday": -1}, "of"),
        ("day", {"day": 32, "of": "month"}, "day"),
        ("day", {"day": 1, "weekdays": "mon", "of": "month"}, "day"),
        ("day", {"start": "soon"}, "start"),
        ("value", {"name": "x"}, "__all__"),
        ("value", {"name": "a.b", "above": 0}, "name"),
        ("value", {"name": "x", "above": "many"}, "above"),
        ("value", {"name": "x", "above": 2, "below": 1}, "below"),
        ("value", {"name": "x", "equals": [1]}, "equals"),
    ],
)
def test_settings_that_could_never_work_are_refused(kind, given, field):
    assert list(plugins.conditions()[kind].form(given).errors) == [field]


class Outside(Weekday):
    pass


@pytest.mark.parametrize("step", [1, -1])
def test_an_installed_plug_in_keeps_its_name(monkeypatch, step):
    group = "dueline.conditions"
    offered = [*entry_points(group=group), EntryPoint("day", f"{__name__}:Outside", group)]
    monkeypatch.setattr(plugins, "entry_points", lambda group: offered[::step])
    assert isinstance(plugins.conditions.__wrapped__()["day"], Outside)
