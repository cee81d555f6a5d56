from datetime import date

import pytest
import time_machine
from django.core.exceptions import ValidationError
from django.utils import timezone

from calendars.holiday_files import MAX_BYTES, read_holidays

CLEAN = [(date(2027, 1, 6), "Epiphany"), (date(2027, 12, 25), "Christmas, of course")]


def ics(*events):
    body = "".join(f"BEGIN:VEVENT\nSUMMARY:Off\n{event}\nEND:VEVENT\n" for event in events)
    return f"BEGIN:VCALENDAR\nVERSION:2.0\n{body}END:VCALENDAR\n".replace("\n", "\r\n").encode()


@pytest.mark.parametrize(
    "text",
    [
        'date,name\n2027-01-06,Epiphany\n2027-12-25,"Christmas, of course"\n',
        "\ufeffDate;Name\r\n06/01/2027;Epiphany\r\n;\r\n25/12/2027;Christmas, of course\r\n",
        "2027-12-25\tChristmas, of course\r2027-1-6\tEpiphany",
        "Holidays;;\nExported;2026-11-30\n\nName;Date\nEpiphany;1/6/27\n"
        "Christmas, of course;12/25/27",
        "Festivos 2027\nES;Wednesday;Jan 6, 2027;Epiphany\n# Then\n"
        "ES;Saturday;25-Dec-2027;Christmas, of course",
        "2027-01-06 00:00:00 | Epiphany\n2027-12-25 00:00:00 | Christmas, of course",
    ],
)
def test_a_table_as_people_save_it_gives_the_same_dates(text):
    assert read_holidays(text.encode()) == CLEAN


def test_one_column_gives_dates_without_names():
    assert read_holidays(b"2027-1-6\n25/12/2027\n") == [(day, "") for day, _name in CLEAN]


def test_an_end_column_includes_its_day():
    found = read_holidays(b"start,end,name\n2027-12-24,2027-12-26,Off\n2027-12-31,,Eve\n")
    assert [day.day for day, _name in found] == [24, 25, 26, 31]


def test_the_day_order_and_the_encoding_can_be_named():
    data = "03/04/2027,Año".encode("cp1252")
    for order, day in [("day-first", date(2027, 4, 3)), ("month-first", date(2027, 3, 4))]:
        assert read_holidays(data, day_order=order, encoding="cp1252") == [(day, "Año")]


@pytest.mark.parametrize(
    ("event", "days"),
    [
        ("DTSTART;VALUE=DATE:20271224\nDTEND;VALUE=DATE:20271227", [24, 25, 26]),
        ("DTSTART;VALUE=DATE:20271224\nDTEND;VALUE=DATE:20271224", [24]),
        ("DTSTART:20271224", [24]),
        ("DTSTART;VALUE=DATE:20271224\nDURATION:P2D", [24, 25]),
        ("DTSTART;TZID=Asia/Tokyo:20271224T000000\nDTEND;TZID=Asia/Tokyo:20271225T000000", [24]),
    ],
)
def test_an_event_covers_its_days(event, days):
    cancelled = "DTSTART;VALUE=DATE:20271201\nSTATUS:CANCELLED"
    assert read_holidays(ics(event, cancelled)) == [(date(2027, 12, day), "Off") for day in days]


@pytest.mark.parametrize("line_end", [b"\n", b"\r", b" \r\n"])
def test_line_ends_and_trailing_spaces_change_no_event(line_end):
    clean = ics("DTSTART;VALUE=DATE:20271224")
    assert read_holidays(clean.replace(b"\r\n", line_end)) == [(date(2027, 12, 24), "Off")]


def test_a_rule_ends_at_its_count_or_its_last_day():
    year = timezone.now().year
    for end in ("COUNT=2", f"UNTIL={year}1225"):
        found = read_holidays(ics(f"DTSTART:{year}1224\nRRULE:{end};FREQ=DAILY"))
        assert [day.day for day, _name in found] == [24, 25]


@time_machine.travel("2027-06-01")
def test_a_yearly_event_is_expanded_from_last_year_to_ten_years_ahead():
    event = "DTSTART;VALUE=DATE:20001225\nRRULE:FREQ=YEARLY\nEXDATE;VALUE=DATE:20301225"
    assert [day for day, _name in read_holidays(ics(event))] == [
        date(year, 12, 25) for year in range(2026, 2038) if year != 2030
    ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"03/04/2027,Off", "Line 1.*day first or month first"),
        (b"25/12/2027\n12/26/2027", "Line 2.*day order"),
        (b"2027-02-30,Off\n2027-03-01,Off", "Line 1.*is not a date"),
        (b"2027-03-01,Off\nsoon,Off", "Line 2.*is not a date"),
        (b'2027-03-01,"Off\n2027-03-02,Off\n', "not closed"),
        (b"2027-03-01,2027-03-05", "Several columns"),
        (b"", "no dates"),
        (b"Closed days\nChristmas,46746", "Line 2: “46746”.*serial number"),
        (b"date;name\n2027-01-06;Epiphany\n46746,0;Christmas", "Line 3.*serial number"),
        ("2027-03-01,Año".encode("cp1252"), "name its encoding"),
        (b"x" * (MAX_BYTES + 1), "at most 5 MB"),
        (ics("DTSTART:20271224")[:-20], "cannot be read"),
        (ics("DTSTART:tomorrow"), "cannot be read"),
        (ics("DTSTART:20271224T000000\nRRULE:FREQ=SECONDLY"), "repeats within a day"),
        (ics("DTSTART:20271224\nRRULE:FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30"), "no date fits"),
        (ics("DTSTART:20271224\nRRULE:FREQ=YEARLY;INTERVAL=0"), "cannot be read"),
        (ics("DTSTART:10001224\nRRULE:FREQ=DAILY"), "repeat more than"),
        (ics("DTSTART:20271224\nDTEND:99991224"), "at most 50000 dates"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(data, cause):
    with pytest.raises(ValidationError, match=cause):
        read_holidays(data)
