from datetime import date

import pytest
from django.core.exceptions import ValidationError
from django.http import QueryDict

from calendars import editing
from calendars.days import load_days
from calendars.editing import CalendarForm
from calendars.models import Calendar, Holiday
from calendars.signals import calendar_changed

pytestmark = pytest.mark.django_db
EVE = date(2027, 12, 24)


@pytest.fixture
def calendar():
    form = CalendarForm({"name": "Madrid", "active": True, "country": "spain", "region": "es-md"})
    assert form.is_valid(), form.errors
    return editing.save_calendar(form, [(EVE, "Christmas Eve")])


@pytest.fixture
def changes(calendar):
    """What a receiver sees of the day at each signal; None while the calendar is ignored."""
    seen = []

    def receive(calendar_ids, **_):
        days = load_days(calendar_ids).get(calendar.pk)
        assert Calendar.objects.filter(pk__in=calendar_ids).exists()
        seen.append(days and days.closed_for(EVE))

    calendar_changed.connect(receive)
    yield seen
    calendar_changed.disconnect(receive)


def test_a_calendar_closes_its_dates_and_its_region_s(calendar, django_assert_num_queries):
    with django_assert_num_queries(2):
        days = load_days([calendar.pk, None])[calendar.pk]
    saturday = date(2027, 1, 2)
    assert (calendar.country, calendar.region) == ("ES", "MD")
    assert days.closed_for(EVE) == "Christmas Eve"
    assert days.closed_for(date(2026, 5, 2)) == "Madrid Day"
    assert (days.closed_for(saturday), days.is_workday(saturday)) == ("", False)
    assert {days} == set(load_days([calendar.pk]).values())


def test_each_real_change_is_signalled_once(calendar, changes):
    assert editing.add_dates(calendar, [(EVE, "")]) == 0
    assert editing.add_dates(calendar, [(EVE, "Nochebuena")]) == 1
    assert editing.set_active([calendar], True) == 0
    editing.set_active([calendar], False)
    editing.set_active(Calendar.objects.all(), True)
    editing.remove_dates(calendar, [EVE])
    editing.add_dates(calendar, [(EVE, "")])
    editing.delete_calendars(Calendar.objects.all())
    assert changes == ["Nochebuena", None, "Nochebuena", "", "Holiday", None]
    assert not Holiday.objects.exists()


def test_refused_dates_leave_the_stored_ones(calendar):
    with pytest.raises(ValidationError, match="at most 200 characters"):
        editing.save_calendar(calendar, [(EVE, "x" * 201)])
    assert calendar.dates.get().name == "Christmas Eve"


@pytest.mark.parametrize(
    "data",
    [{"name": "a", "weekend": ["fri", "Sat"]}, QueryDict("name=a&weekend=4&weekend=5")],
)
def test_a_weekend_is_given_by_names_or_checkboxes(data):
    assert CalendarForm(data).save().weekend == [4, 5]


@pytest.mark.parametrize(
    ("data", "field", "cause"),
    [
        ({"country": "Atlantis"}, "country", "country code"),
        ({"country": "ES", "region": "XX"}, "region", "MD"),
        ({"region": "MD"}, "region", "needs its country"),
        ({"weekend": "mon-sun", "close_weekends": True}, "weekend", "no day is left"),
        ({"weekend": ["5", "6", "7"]}, "weekend", "Use names"),
    ],
)
def test_a_bad_calendar_is_refused(data, field, cause):
    assert cause in CalendarForm({"name": "a", **data}).errors[field][0]
