from datetime import UTC, date, datetime

import pytest
from django.core.exceptions import ValidationError

from calendars.zones import parse_date, parse_moment, parse_weekdays, parse_zone


def test_a_zone_is_found_in_any_letter_case():
    assert parse_zone(" america/new york").key == "America/New_York"


@pytest.mark.parametrize("text", ["Tokyo", "Asia/Tokio"])
def test_an_unknown_zone_is_refused_with_the_nearest(text):
    with pytest.raises(ValidationError, match="Asia/Tokyo"):
        parse_zone(text)


@pytest.mark.parametrize("text", ["2027-1-26", "26.01.2027", "1/26/27", "Jan 26th, 2027"])
def test_a_date_with_one_meaning_is_read(text):
    assert parse_date(text) == date(2027, 1, 26)


@pytest.mark.parametrize("text", ["03/04/2027", "2027-02-30", "January 2027", "26 Jan", ""])
def test_any_other_date_is_refused(text):
    with pytest.raises(ValidationError):
        parse_date(text)


@pytest.mark.parametrize("text", ["2027-03-28 02:30", "2027-3-28 3:00", "2027-03-28T01:00Z"])
def test_a_moment_without_an_offset_is_wall_time(text):
    moment = parse_moment(text, parse_zone("Europe/Madrid"))
    assert moment == datetime(2027, 3, 28, 1, tzinfo=UTC)


@pytest.mark.parametrize("given", ["fri-mon", "Sat, Sun; Monday fri", ["Fri to Mon"], [6, 5, 4, 0]])
def test_weekdays_are_names_or_ranges(given):
    assert parse_weekdays(given) == [0, 4, 5, 6]
