import json
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest
from django.core.exceptions import ValidationError

from calendars.days import Days
from calendars.rules import clean_rule, describe, flags

ZONE, NOW = ZoneInfo("Europe/Madrid"), datetime(2027, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("typed", "stored", "sentence"),
    [
        ({"every": "60 minutes", "end": ""}, {"every": "1h"}, "Every hour"),
        ({"every": 86400}, {"every": "24h"}, "Every 24 hours"),
        ({"every": "14 Days"}, {"every": "2w"}, "Every 2 weeks"),
        ({"delay": "90s"}, {"delay": "1m30s"}, "90 seconds after the previous execution ends"),
        ({"at": "9 Jan 2027 4:00 pm"}, {"at": "2027-01-09 16:00"}, "Once, at 2027-01-09 16:00"),
        (
            {"every": "3 months", "start": date(2027, 1, 31), "end": "9999-12-31"},
            {"every": "3 months", "start": "2027-01-31", "end": "9999-12-31"},
            "Every 3 months, from 2027-01-31, until 9999-12-31",
        ),
        (
            {"times": "6pm, 6:30", "weekdays": "Mon - Fri"},
            {"times": ["06:30", "18:00"], "weekdays": ["mon", "tue", "wed", "thu", "fri"]},
            "At 06:30 and 18:00 from Monday to Friday",
        ),
        (
            {"times": ["06:30"], "workday": "-2", "of": "Month"},
            {"times": ["06:30"], "workday": -2, "of": "month"},
            "At 06:30 on the 2nd to last workday of each month",
        ),
        (
            {"cron": " 0 0  2 ? * 2-6", "dialect": "Quartz"},
            {"cron": "0 0 2 ? * 2-6", "dialect": "quartz"},
            "At 02:00, Monday through Friday",
        ),
        (
            {"cron": "0 0 0 13 * 5"},
            {"cron": "0 0 0 13 * 5"},
            "At 00:00, on day 13 of the month, but only on Friday",
        ),
        ({"cron": "5-5 4-4 * * *"}, {"cron": "5-5 4-4 * * *"}, "At 04:05"),
    ],
)
def test_a_rule_is_stored_in_one_form_and_told_in_words(typed, stored, sentence):
    assert clean_rule(typed, ZONE, NOW) == stored
    assert clean_rule(json.loads(json.dumps(stored)), ZONE, NOW) == stored
    assert describe(stored) == sentence
    assert flags(stored, ZONE, NOW) == []


@pytest.mark.parametrize(
    ("typed", "key", "cause"),
    [
        ({}, "cron", "exactly one of"),
        ({"every": "1h", "cron": "@daily"}, "every", "exactly one of"),
        ({"evry": "1h"}, "evry", "Did you mean “every”"),
        ({"every": "1h", "weekdays": "mon"}, "weekdays", "does not go with"),
        ({"every": "0s"}, "every", "at least one second"),
        ({"every": "1 month 2d"}, "every", "whole months"),
        ({"every": {"hours": 1}}, "every", "not a duration"),
        ({"times": "24:00"}, "times", "not a time of day"),
        ({"times": "9:00", "weekdays": "1"}, "weekdays", "Use names"),
        ({"times": "9:00", "day": 0, "of": "month"}, "day", "1 is the first"),
        ({"times": "9:00", "day": 32, "of": "month"}, "day", "never fires"),
        ({"times": "9:00", "day": 1}, "of", "counts in"),
        ({"times": "9:00", "of": "week"}, "of", "needs a"),
        ({"times": "9:00", "day": 1, "workday": 1, "of": "week"}, "workday", "only one"),
        ({"at": "03/04/2027 10:00"}, "at", "day or month first"),
        ({"at": "9999-12-31 23:59"}, "at", "from 1900 to 2999"),
        ({"at": "2027-03-04", "end": "2027-03-01"}, "at", "never fires"),
        ({"every": "1h", "start": "2027-02-02", "end": "2027-02-01"}, "end", "before the start"),
        ({"cron": "@yearly", "start": "2027-02-02", "end": "2027-09-01"}, "end", "No due time"),
    ],
)
def test_a_bad_rule_is_refused_at_its_key(typed, key, cause):
    with pytest.raises(ValidationError) as refusal:
        clean_rule(typed, ZONE, NOW)
    assert cause in refusal.value.message_dict[key][0]


@pytest.mark.parametrize(
    ("typed", "flag"),
    [
        ({"at": "2026-01-01 10:00"}, "Its time, 2026-01-01 10:00, has passed."),
        ({"every": "1h", "end": "2026-12-31"}, "Its end, 2026-12-31, has passed."),
        ({"times": "9:00", "workday": 24, "of": "month"}, "It has no due time left."),
        ({"cron": "0 9 * * SUN"}, "Every due time that it has left is on a closed day."),
    ],
)
def test_a_rule_that_will_not_run_is_flagged(typed, flag):
    assert flags(clean_rule(typed, ZONE, NOW), ZONE, NOW, Days(close_weekends=True)) == [flag]
