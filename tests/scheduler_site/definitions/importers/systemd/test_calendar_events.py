"""`OnCalendar=` against `systemd-analyze calendar`."""

import os
import random
import re
import subprocess
from datetime import UTC, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.core.exceptions import ValidationError

from scheduler_site.definitions.importers.frame.imported import Fate
from scheduler_site.definitions.importers.systemd.calendar_events import parse_calendar_event
from tests.scheduler_site.definitions.importers.due_times import (
    NOW,
    YEAR,
    ZONES,
    assert_same_times,
    due_times,
)
from tests.scheduler_site.definitions.importers.systemd.units import import_job, notes_of, task_of
from tests.support.clock import at

pytestmark = pytest.mark.usefixtures("clock")
WEEKDAYS = ("Mon", "tue", "Wednesday", "THU", "Fri", "Sat", "Sun")


class GaveUp(Exception):
    pass


def analyze(expression, zone="UTC", start=NOW, count=1):
    """Its coming times, or None if systemd refuses it."""
    options = [f"--base-time=@{start.timestamp():.0f}", f"--iterations={count}"]
    done = subprocess.run(
        ["systemd-analyze", "calendar", *options, "--", expression],
        env={"PATH": os.environ["PATH"], "TZ": zone, "LC_ALL": "C"},
        capture_output=True,
        text=True,
    )
    times = re.findall(r"(?:elapse|#\d+|UTC\)): \w+ (\S+ \S+) UTC", done.stdout)
    # systemd 252 finds no way past some clock changes at midnight.
    if "Infinite loop" in done.stderr:
        raise GaveUp
    return None if done.returncode else [at(text) for text in times]


def compare(expression, zone, start=NOW, span=YEAR):
    task = task_of(import_job(f"OnCalendar={expression} {zone}"))
    # Ask for more than there should be, so that a time too many shows too.
    count = len(due_times(task, start, start + span)) + 5
    # With the zone in its environment, systemd need not fork for each time.
    theirs = analyze(expression, zone, start, count)
    assert theirs is not None, expression
    assert len(theirs) < count or theirs[-1] > start + span, (expression, task)
    # Which pass of a repeated hour systemd takes depends on what `mktime` was asked before.
    first_passes = {it.astimezone(ZoneInfo(zone)).replace(fold=0).astimezone(UTC) for it in theirs}
    assert len(first_passes) == len(theirs), expression
    assert_same_times(task | {"name": expression}, first_passes, start, start + span)


def field(chance, low, high, most=3):
    def term():
        first, last = sorted(chance.sample(range(low, high + 1), 2))
        step = chance.randint(max(1, (last - first) // most), last - first)
        short = f"{first}..{min(last, first + most)}"
        return chance.choice([f"{first:02}", f"{last}", short, f"{first}..{last}/{step}"])

    return ",".join(term() for _ in range(chance.randint(1, 2)))


def generated(chance):
    first, last = sorted(chance.choices(range(7), k=2))
    weekdays = [WEEKDAYS[first], f"{WEEKDAYS[first]}..{WEEKDAYS[last]}", f"Sun,{WEEKDAYS[last]}"]
    year = chance.choice(["*-"] * 6 + ["", "", "27-", "2026..2027-", "2025/2-", "2027,2029-"])
    month = chance.choice(["*", "*", "1/3", field(chance, 1, 12)])
    day = chance.choice(["-*", "-*", f"-{field(chance, 1, 31)}", f"~{field(chance, 1, 20)}"])
    day = chance.choice([day] * 6 + ["~7/1", "~9/4", "-2/10"])
    hour = chance.choice(["*", "2", "0/6", field(chance, 0, 4), field(chance, 0, 23)])
    minute = chance.choice(["00", "30", "0/30", field(chance, 0, 59, 1)])
    second = chance.choice(["", "", ":00", ":15"])
    parts = [chance.choice(["", "", *weekdays]), f"{year}{month}{day}", f"{hour}:{minute}{second}"]
    return " ".join(filter(None, parts))


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.thorough) for seed in range(1, 11))]
)
def test_generated_expressions_give_the_same_times_for_a_year(seed):
    chance = random.Random(seed)
    for _ in range(30):
        expression = generated(chance)
        try:
            compare(expression, chance.choice(ZONES))
        except GaveUp:
            compare(expression, "UTC")


@pytest.mark.parametrize(
    "expression",
    [
        *("daily", "Weekly", "monthly", "quarterly", "semi-annually", "yearly", "Sat,", "12-25"),
        *("Mon-Wed 5:00", "2027-03-05 05:40", "*-02-29", "*-*~*", "Fri *-*-13", "*-2~28 1:2:3.0"),
    ],
)
def test_short_forms(expression):
    compare(expression, "Europe/Madrid")


@pytest.mark.parametrize("zone", ZONES[1:])
@pytest.mark.parametrize("expression", ["hourly", "*:0/15", "*:*"])
def test_a_frequent_timer_keeps_its_times_when_the_clocks_change(expression, zone, clock):
    assert import_job(f"OnCalendar={expression} {zone}").fate is Fate.WHOLE
    nights = {
        "Europe/Madrid": ("2027-03-27 23:00", "2027-10-30 23:00"),
        "America/New_York": ("2027-03-14 04:00", "2027-11-07 04:00"),
        "Australia/Sydney": ("2027-04-03 14:00", "2027-10-02 14:00"),
        "America/Havana": ("2027-03-14 03:00", "2027-11-07 03:00"),
    }
    for night in nights[zone]:
        compare(expression, zone, at(night), timedelta(hours=5))


def test_weekday_and_date_must_both_match():
    task = task_of(import_job("OnCalendar=Fri *-*-13 09:00 UTC"))
    assert due_times(task, NOW, NOW + YEAR) == {at("2027-08-13 09:00")}


def test_a_skipped_time_is_not_lost_and_the_description_says_so():
    job = import_job("OnCalendar=02:30 Europe/Madrid")
    night = at("2027-03-27 12:00"), at("2027-03-28 12:00")
    assert due_times(task_of(job), *night) == {at("2027-03-28 01:00")}
    assert "The clocks skip 2027-03-28 02:30 in Europe/Madrid" in task_of(job)["description"]
    for untouched in ("Mon..Fri 02:30 Europe/Madrid", "03:30 Europe/Madrid", "02:30 UTC"):
        assert import_job(f"OnCalendar={untouched}").fate is Fate.WHOLE


def test_a_timestamp_is_due_once():
    task = task_of(import_job("OnCalendar=@1800000000"))
    assert due_times(task, NOW, NOW + YEAR) == set(analyze("@1800000000"))


@pytest.mark.parametrize(
    "expression",
    ["*/2:00", "*:50/20", "*:7..3", "24:00", "Fri..Mon", "*-*~29", "0 2 * * *", "daily Mars/Base"],
)
def test_what_systemd_refuses_is_no_schedule(expression):
    assert analyze(expression) is None
    job = import_job(f"OnCalendar={expression}")
    assert "schedules" not in task_of(job)
    assert f"job.timer:2: job.timer: OnCalendar={expression}: Not carried over." in notes_of(job)
    assert "Not carried over" in task_of(job)["description"]


@pytest.mark.parametrize("expression", ["*-02-30", "2020-*-*", "2026-01-01 10:00", "*:*:0.5"])
def test_what_dueline_cannot_schedule_is_said(expression):
    task = task_of(import_job(f"OnCalendar={expression}"))
    assert "schedules" not in task
    assert "Not carried over" in task["description"]


@pytest.mark.thorough
def test_a_mangled_expression_that_systemd_takes_means_the_same():
    chance = random.Random(1)
    for _ in range(300):
        letters = list(generated(chance))
        letters[chance.randrange(len(letters))] = chance.choice(["", *"*,.-~/: 019"])
        expression = "".join(letters).strip()
        if analyze(expression) is not None:
            try:
                parse_calendar_event(expression)
            except ValidationError as error:
                assert "fractions" in str(error), expression  # noqa: PT017
            else:
                compare(expression, "UTC", span=timedelta(days=40))
