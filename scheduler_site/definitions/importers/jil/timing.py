"""The attributes that `date_conditions` turns on, as a schedule."""

import re
from dataclasses import dataclass, field

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from calendars.zones import parse_weekdays, parse_zone
from scheduler_site.definitions.importers.jil.calendars import Calendars
from scheduler_site.definitions.importers.jil.jobs import JilJob, words_of
from scheduler_site.definitions.importers.jil.statements import Attribute
from scheduler_site.definitions.parsing.shapes import Definition, listed, quoted

_TIME_KEYS = (
    *("start_times", "start_mins", "days_of_week", "run_calendar", "exclude_calendar"),
    *("run_window", "timezone", "must_start_times", "must_complete_times"),
)
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_TIME = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::00)?")


@dataclass
class Timing:
    """When a job starts, as its attributes say. Without `date_conditions` it is empty."""

    #: In order, as HH:MM.
    times: list[str] = field(default_factory=list)
    weekdays: tuple[str, ...] = WEEKDAYS
    zone: str = ""
    #: When its `run_window` opens and closes.
    window: tuple[str, str] | None = None
    #: The attributes that were read, by key.
    given: dict[str, Attribute] = field(default_factory=dict)
    #: Whether one that says when it starts could not be read, so that no schedule is safe.
    is_unknown: bool = False

    @property
    def says_when(self) -> bool:
        """If not, it only limits the days on which something else starts the job."""
        keys = ("start_times", "start_mins", "run_calendar")
        return self.is_unknown or not self.given.keys().isdisjoint(keys)

    @property
    def clock_zone(self) -> str:
        return self.zone or settings.TIME_ZONE

    def is_in_window(self, time: str) -> bool:
        opens, closes = self.window or ("00:00", "23:59")
        return opens <= time <= closes if opens <= closes else not closes < time < opens

    @property
    def calendars(self) -> set[tuple[str, str]]:
        return {(key, each.value) for key, each in self.given.items() if key.endswith("_calendar")}


def time_of_day(text: str) -> str:
    """As HH:MM, or "" if it is none."""
    found = _TIME.fullmatch(text)
    return f"{found[1]:0>2}:{found[2]}" if found else ""


def read_timing(jil: JilJob, calendars: Calendars) -> Timing:
    switch, is_on = jil.switch("date_conditions")
    if not (switch and is_on):
        if ignored := [each for key in _TIME_KEYS for each in jil.take_all(key)]:
            text = _("Without date_conditions, AutoSys ignores %s, and so does this import.")
            jil.job.remark(ignored[0].place, text % listed([each.key for each in ignored]))
        return Timing()
    timing = Timing(given={key: each for key in _TIME_KEYS[:-2] if (each := jil.take(key))})
    timing.given["date_conditions"] = switch
    _read_zone(jil, timing)
    _read_weekdays(jil, timing)
    _read_times(jil, timing, calendars)
    _read_window(jil, timing)
    return timing


def _read_zone(jil: JilJob, timing: Timing) -> None:
    if zone := timing.given.get("timezone"):
        try:
            timing.zone = jil.job.task["time_zone"] = parse_zone(zone.value).key
        except ValidationError as error:
            text = _("Its times are taken to be in %s, until you set time_zone.")
            jil.job.warn(zone.place, f"{text % settings.TIME_ZONE} {error.messages[0]}")


def _read_weekdays(jil: JilJob, timing: Timing) -> None:
    days = timing.given.get("days_of_week")
    if days and "all" not in [word.lower() for word in words_of(days)]:
        try:
            numbers = parse_weekdays(",".join(words_of(days)))
        except ValidationError:
            numbers = []
        if numbers:
            timing.weekdays = tuple(WEEKDAYS[number] for number in numbers)
        else:
            jil.unreadable(days, _("a list such as mo,tu,we"))
            timing.is_unknown = True


def _read_times(jil: JilJob, timing: Timing, calendars: Calendars) -> None:
    times, minutes = timing.given.get("start_times"), timing.given.get("start_mins")
    dates = calendars.dates_of(timing.given.get("run_calendar"))
    if times and minutes:
        text = _("AutoSys refuses start_times beside start_mins. Keep one and import again.")
        jil.job.warn(minutes.place, text)
        timing.is_unknown = True
        return
    if times:
        found, expected = list(map(time_of_day, words_of(times))), _("a list such as 06:30,18:00")
    elif minutes:
        past = {f"{word:0>2}" for word in words_of(minutes)}
        found = [time_of_day(f"{hour}:{each}") for hour in range(24) for each in list(past)[:61]]
        expected = _("a list such as 0,30")
    else:
        timing.times = list(dates.times) if dates and len(dates.times) == 1 else []
        return
    if found and all(found):
        timing.times = sorted(set(found))
    else:
        jil.unreadable(times or timing.given["start_mins"], expected)
        timing.is_unknown = True


def _read_window(jil: JilJob, timing: Timing) -> None:
    window = timing.given.get("run_window")
    if not window:
        return
    ends = [time_of_day(each.strip()) for each in re.split("[-,\u2013]", window.value)]
    if len(ends) != 2 or not all(ends):
        jil.unreadable(window, _("a span such as 02:00-04:00"))
        timing.is_unknown = True
        return
    opens, closes = timing.window = (ends[0], ends[1])
    inside = list(filter(timing.is_in_window, timing.times))
    if not timing.times or not jil.is_on_its_own or "condition" in jil.attributes:
        text = _("It may start after the run_window %s has closed. Give it “wait_until”.")
        jil.job.warn(window.place, text % f"{opens}-{closes}")
    if len(inside) < len(timing.times) and not ("start_mins" in timing.given and inside):
        text = _(
            "Its start times outside the run_window are left out. AutoSys may have moved them "
            "to %s: add that time if so."
        )
        jil.job.warn(window.place, text % opens)
        timing.is_unknown = timing.is_unknown or not inside
    timing.times = inside


def add_schedule(jil: JilJob, timing: Timing, calendars: Calendars) -> None:
    """For a job that is on its own and has `date_conditions`."""
    run, switch = timing.given.get("run_calendar"), timing.given["date_conditions"]
    job, dates = jil.job, calendars.dates_of(run)
    # Also without a schedule, so that one which is added by hand keeps to the same days.
    bounds = add_calendar(jil, timing, calendars)
    if run and not dates:
        text = _("It has no schedule, as the dates of %s are not in these files. Add their export.")
        job.warn(run.place, text % quoted(run.value))
    elif timing.is_unknown:
        job.warn(switch.place, _("It has no schedule. Give it one."))
    elif not timing.times:
        job.warn(switch.place, _("It has no start time, and so no schedule. Give it one."))
    else:
        job.task["schedules"] = [_schedule(timing) | bounds]
        if not run and "days_of_week" not in timing.given:
            job.remark(switch.place, _("It names no days, and is taken to run daily. Check that."))


def add_calendar(jil: JilJob, timing: Timing, calendars: Calendars) -> Definition:
    """Returns the `start` and `end` outside which a `run_calendar` has no days."""
    run, exclude = timing.given.get("run_calendar"), timing.given.get("exclude_calendar")
    job, dates = jil.job, calendars.dates_of(run)
    job.task["calendar"] = calendars.name_for(run if dates else None, exclude)
    if exclude and not calendars.dates_of(exclude):
        text = _(
            "The dates of %(name)s are not in these files, so the calendar %(own)s may lack them. "
            "Add their export, or give it its dates."
        )
        words = {"name": quoted(exclude.value), "own": quoted(job.task["calendar"])}
        job.warn(exclude.place, text % words)
    if not (run and dates):
        return {}
    text = _("Its days end with %(name)s, on %(end)s. Extend both in time.")
    job.remark(run.place, text % {"name": quoted(run.value), "end": dates.days[-1].isoformat()})
    return {"start": dates.days[0].isoformat(), "end": dates.days[-1].isoformat()}


def _schedule(timing: Timing) -> Definition:
    days = ",".join(timing.weekdays) if timing.weekdays != WEEKDAYS else ""
    hours, minutes = ({each.split(":")[part] for each in timing.times} for part in (0, 1))
    if "start_mins" in timing.given and len(hours) * len(minutes) == len(timing.times):
        fields = [",".join(str(int(each)) for each in sorted(part)) for part in (minutes, hours)]
        return {"cron": f"{fields[0]} {'*' if len(hours) == 24 else fields[1]} * * {days or '*'}"}
    return {"times": timing.times, **({"weekdays": days} if days else {})}
