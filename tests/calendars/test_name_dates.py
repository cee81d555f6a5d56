from datetime import date

import pytest

from calendars.name_dates import dates_in


@pytest.mark.parametrize(
    ("name", "pattern", "found"),
    [
        ("A_20270104.csv", "%Y%m%d", ["2027-01-04"]),
        ("20270104", "%Y%m%d", ["2027-01-04"]),
        ("7_20270104_20270104.csv", "%Y%m%d", ["2027-01-04"]),
        ("A_20270104093000.csv", "%Y%m%d", ["2027-01-04"]),
        ("A_20270104_made_202701050130.csv", "%Y%m%d", ["2027-01-04"]),
        ("10010203_20270104_20991231.csv", "%Y%m%d", ["2027-01-04"]),
        ("A_20270101_20270104.csv", "%Y%m%d", ["2027-01-01", "2027-01-04"]),
        ("A_20270101_to_20270104.csv", "to_%Y%m%d", ["2027-01-04"]),
        ("A_920270104.csv", "%Y%m%d", []),
        ("A_202701049.csv", "%Y%m%d", []),
        ("A_2027014.csv", "%Y%m%d", []),
        ("A_20270230.csv", "%Y%m%d", []),
        ("A_2027-01-04.csv", "%Y%m%d", []),
        ("v2.2027-1-4.csv", "%Y-%m-%d", ["2027-01-04"]),
        ("2027-01-145.csv", "%Y-%m-%d", []),
        ("(04JAN27).csv", "(%d%b%y)", ["2027-01-04"]),
        ("4 January 2027.csv", "%d %B %Y", ["2027-01-04"]),
        ("04x01x2027", "%d.%m.%Y", []),
        ("100%_2027004.csv", "100%%_%Y%j", ["2027-01-04"]),
        ("2027-W01-1", "%G-W%V-%u", ["2027-01-04"]),
    ],
)
def test_the_dates_in_a_name(name, pattern, found):
    days = dates_in(name, pattern, date(1970, 1, 1), date(2028, 1, 4))
    assert [day.isoformat() for day in days] == found
