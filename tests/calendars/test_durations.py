import pytest
from django.core.exceptions import ValidationError
from hypothesis import given, strategies

from calendars.durations import MAX_YEARS, YEAR, DurationField, format_seconds, parse_seconds


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), (" 1H 30 min", 5400), ("1.5h", 5400), ("2w", 1209600), ("3 months", 7776000)],
)
def test_a_duration_is_read_as_people_write_it(text, seconds):
    assert parse_seconds(text) == seconds


@pytest.mark.parametrize(
    "text", ["", "-5", "1:30", "1h30", "3M", "0.5s", "1,5h", "51y", "1.2.3", "9" * 10_000]
)
def test_an_unclear_duration_is_refused(text):
    with pytest.raises(ValidationError):
        parse_seconds(text)


@given(strategies.integers(0, MAX_YEARS * YEAR))
def test_a_formatted_duration_reads_back(seconds):
    assert parse_seconds(format_seconds(seconds)) == seconds


def test_the_field_shows_text_and_cleans_to_seconds():
    field = DurationField(required=False)
    assert field.prepare_value(5400) == "1h30m"
    assert [field.clean(text) for text in ("15m", "0", " ")] == [900, 0, None]
