from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest
from django.core.exceptions import ValidationError

from calendars.days import Days
from tasks.models import Parameter
from tasks.values import as_text, parse

# The morning on which Madrid's clocks went forward.
DUE = datetime(2027, 3, 28, 6, 0, tzinfo=ZoneInfo("Europe/Madrid"))


def value(kind, text):
    return as_text(parse(Parameter(type=kind, choices=["north"]), text, DUE))


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("text", " 007 ", " 007 "),
        ("integer", " 007 ", "7"),
        ("integer", "", ""),
        ("decimal", "0.00000010", "0.00000010"),
        ("boolean", "No", "false"),
        ("choice", "north", "north"),
        ("date", "due", "2027-03-28"),
        ("date", "Due - 1 month", "2027-02-28"),
        ("datetime", "due-1d", "2027-03-27T06:00:00+01:00"),
        ("datetime", "due-24h", "2027-03-27T05:00:00+01:00"),
        ("datetime", "2027-07-01 09:30", "2027-07-01T09:30:00+02:00"),
    ],
)
def test_a_value_is_read_by_its_type(kind, text, expected):
    assert value(kind, text) == expected


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("integer", "1.5"),
        ("decimal", "NaN"),
        ("decimal", "1,5"),
        ("boolean", "maybe"),
        ("choice", "south"),
        ("date", "2027-02-30"),
        ("date", "due-999999y"),
        ("date", "business-2h"),
        ("date", "business+1001wd"),
        ("datetime", "business"),
        ("text", "a\0b"),
        pytest.param("text", "x" * 100_001, id="too long"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(kind, text):
    with pytest.raises(ValidationError):
        value(kind, text)


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("date", "business", "2027-03-27"),
        ("date", "business-1d", "2027-03-26"),
        ("date", "Business - 1 workday", "2027-03-25"),
        ("date", "due+2wd", "2027-03-30"),
        ("datetime", "due-1wd", "2027-03-25T06:00:00+01:00"),
    ],
)
def test_dates_count_from_the_business_date_and_in_workdays(kind, text, expected):
    calendar = Days(frozenset([(date(2027, 3, 26), "Good Friday")]))
    assert as_text(parse(Parameter(type=kind), text, DUE, date(2027, 3, 27), calendar)) == expected


def test_a_calendar_without_workdays_gives_no_date():
    with pytest.raises(ValidationError, match="no workday"):
        parse(Parameter(type="date"), "due-1wd", DUE, calendar=Days(weekend=frozenset(range(7))))
