"""Imported schedules against django-celery-beat's own scheduler entries."""

import random

import pytest
import yaml
from celery.schedules import ParseException, crontab_parser
from django.core.exceptions import ValidationError

from scheduler_site.definitions.importers.celery_beat.crontabs import times_of
from scheduler_site.definitions.importers.celery_beat.dumps import Row
from scheduler_site.definitions.importers.frame.sources import Place
from tests.scheduler_site.definitions.importers.celery_beat.dumps import ask_beat
from tests.scheduler_site.definitions.importers.due_times import NOW, YEAR, ZONES, assert_same_times
from tests.support.clock import at
from tests.support.definitions import command

pytestmark = pytest.mark.usefixtures("clock")


def field(chance, low, high, names=()):
    def value():
        number = chance.randint(low, high)
        return names[number - low] if names and chance.random() < 0.5 else number

    step = chance.randint(max(2, (high - low) // 3), high - low)
    wrapping = f"{value()}-{value()}/{step}"
    return str(chance.choice([value(), f"{value()},{value()}", f"*/{step}", wrapping]))


def generated(chance):
    weekdays = ("sun", "Mon", "TUE", "wednesday", "thu", "fri", "sat")
    return {
        "minute": chance.choice(["0", "30", field(chance, 0, 59)]),
        "hour": chance.choice(["2", "0-3", field(chance, 0, 23), field(chance, 0, 23)]),
        "day_of_week": chance.choice(["*", "*", "fri-mon", field(chance, 0, 6, weekdays)]),
        "day_of_month": chance.choice(["*", "*", "1-7", "28-3", field(chance, 1, 28)]),
        "month_of_year": chance.choice(["*", "*", "*", "oct-apr", field(chance, 1, 12)]),
        "timezone": chance.choice(ZONES),
    }


def compare(tasks, folder, zone="UTC"):
    tasks = [{"name": f"job-{number}", "task": "work"} | it for number, it in enumerate(tasks)]
    answer = ask_beat(tasks, zone)
    (path := folder / "beat.json").write_text(answer["dumps"]["compact"])
    imported = yaml.safe_load(command("import_celery_beat", path, "--tz", zone)[0])["tasks"]
    assert len(imported) == len(tasks)
    for task in imported:
        assert_same_times(task, map(at, answer["times"][task["name"]]), NOW, NOW + YEAR)
    return imported


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.thorough) for seed in range(1, 6))]
)
def test_generated_crontabs_give_the_same_times_for_a_year(seed, tmp_path):
    chance = random.Random(seed)
    count = 40 if seed else 15
    compare([{"crontab": generated(chance)} for _ in range(count)], tmp_path, chance.choice(ZONES))


def test_every_kind_and_bound_gives_the_same_times(tmp_path):
    def nightly(**fields):
        return {"crontab": {"minute": "0", "hour": "2", "timezone": "Europe/Madrid"} | fields}

    def every(count, period):
        return {"interval": {"every": count, "period": period}}

    last = {"last_run_at": "2027-01-03T17:20:00Z"}
    end = {"expires": "2027-02-01T01:00:00Z"}
    exact = [
        nightly(),
        nightly(day_of_month="13", day_of_week="5"),
        nightly(minute="*/20", hour="*", day_of_month="27-31", month_of_year="3,10"),
        nightly() | end,
        # A wait for a later start would span a clock change, which beat gets wrong by an hour.
        nightly() | {"start_time": "2027-03-01T12:00:00Z"},
        nightly() | {"one_off": True},
        nightly() | {"one_off": True, "total_run_count": 1},
        every(3, "days") | last,
        every(48, "hours"),
        every(1, "days") | {"start_time": "2027-03-01T05:00:00Z"},
        every(1000, "minutes") | end,
        {"clocked": {"clocked_time": "2027-10-31T01:30:00Z"}, "one_off": True},
    ]
    *imported, skipped = compare([*exact, nightly(minute="30")], tmp_path, "Europe/Madrid")
    assert not [task for task in imported if "clocks" in task["description"]]
    assert "The clocks skip 2027-03-28 02:30" in skipped["description"]


def test_a_mangled_field_means_what_it_means_to_celery():
    chance, accepted = random.Random(0), 0
    for _ in range(3000):
        letters = list(field(chance, 0, 6, ("sun", "mon", "tue", "wed", "thu", "fri", "jan")))
        letters.insert(chance.randint(0, len(letters)), chance.choice(["", *"*,-/ 0179a"]))
        text = "".join(letters)
        try:
            ours = times_of(Row("", "", {"day_of_week": text}, Place("beat.json"), "")).weekdays
        except ValidationError:
            continue
        try:
            theirs = crontab_parser(7).parse(text)
        except (ValueError, ParseException):
            theirs = None
        assert {(day + 1) % 7 for day in ours} == theirs, text
        accepted += 1
    assert accepted > 500
