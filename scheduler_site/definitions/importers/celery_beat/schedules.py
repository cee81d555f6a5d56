"""A periodic task's crontab, interval, clocked time or solar event as a schedule."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from math import ceil
from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from calendars.clock import wall_of, wall_time
from calendars.durations import DAY, HOUR, MAX_YEARS, MINUTE, YEAR, Period
from calendars.rules import clean_rule
from calendars.timetable import Timetable
from calendars.zones import parse_zone
from scheduler_site.definitions.importers.celery_beat.crontabs import times_of
from scheduler_site.definitions.importers.celery_beat.dumps import Row
from scheduler_site.definitions.importers.frame.imported import Job
from scheduler_site.definitions.importers.matching_times import schedules_for
from scheduler_site.definitions.parsing.shapes import Definition, quoted

#: In the order in which beat looks for them.
KINDS = ("interval", "crontab", "solar", "clocked")
_MICROSECONDS_IN = {
    "days": DAY * 10**6,
    "hours": HOUR * 10**6,
    "minutes": MINUTE * 10**6,
    "seconds": 10**6,
    "microseconds": 1,
}


@dataclass
class ScheduleReader:
    job: Job
    periodic: Row
    #: The application's, if it is known.
    given_zone: ZoneInfo | None
    now: datetime

    def __post_init__(self) -> None:
        self._own_zone = self._zone = self.given_zone or ZoneInfo(settings.TIME_ZONE)

    def add(self, rows: Mapping[tuple[str, str], Row]) -> None:
        fields = self.periodic.fields
        kind = next((kind for kind in KINDS if fields.get(kind) is not None), "")
        place = self.periodic.at(kind or "name")
        self.job.task["time_zone"] = self.given_zone and self.given_zone.key
        try:
            if not kind:
                raise ValidationError(_("It has none."))
            row = rows.get((f"django_celery_beat.{kind}schedule", self.periodic.text(kind)))
            if not row:
                raise ValidationError(_("Its %s is not in the dump: dump the whole app.") % kind)
            place = row.place
            rule = self._bounded(self._rule(kind, row))
        except ValidationError as error:
            text = _("Its schedule is not carried over. %s Add one if it should run by itself.")
            self.job.warn(place, text % " ".join(error.messages))
        else:
            # After downtime beat sends a task once, however many times it has missed.
            self.job.task |= {"schedules": [rule], "missed": "latest"}

    def _rule(self, kind: str, row: Row) -> Definition:
        if kind == "interval":
            return self._interval(row)
        if kind == "crontab":
            return self._crontab(row)
        if kind == "clocked" and (moment := self._moment(row, "clocked_time")):
            return {
                "at": self._spelt(max(moment, self._moment(self.periodic, "start_time") or moment))
            }
        if kind == "clocked":
            raise ValidationError(_("It has no clocked_time."))
        event = "{} {}, {}".format(*map(row.text, ("event", "latitude", "longitude")))
        raise ValidationError(_("Dueline does not follow the sun: %s.") % quoted(event))

    def _crontab(self, row: Row) -> Definition:
        self._zone = parse_zone(row.text("timezone") or self._own_zone.key)
        self.job.task["time_zone"] = self._zone.key
        made = schedules_for(times_of(row), self._zone, self.now, makes_up_skipped=True)
        if not made.rules:
            raise ValidationError(_("No date matches its crontab."))
        if made.difference:
            self.job.warn(row.place, made.difference)
        start = self._moment(self.periodic, "start_time")
        return made.rules[0] | ({"start": self._spelt(start)} if start else {})

    def _interval(self, row: Row) -> Definition:
        every, unit = row.fields.get("every"), _MICROSECONDS_IN.get(row.text("period"))
        if not unit or type(every) is not int or not 0 < every * unit <= MAX_YEARS * YEAR * 10**6:
            raise ValidationError(_("Its interval is no period of up to %d years.") % MAX_YEARS)
        seconds = ceil(every * unit / 10**6)
        period = Period(seconds=seconds) if seconds % DAY else Period(days=seconds // DAY)
        if every * unit % 10**6:
            text = _("Its interval is rounded up to %s. Check that this is often enough.")
            self.job.warn(row.place, text % str(period))
        # Without a start it would run as it is activated, however lately beat has sent it.
        start = self._moment(self.periodic, "start_time")
        last = self._moment(self.periodic, "last_run_at")
        if last := last or (None if start else self._moment(self.periodic, "date_changed")):
            following = last + timedelta(seconds=seconds)
            if period.days:
                following = wall_time(wall_of(last, self._zone) + period.length, self._zone)
            start = max(following, start or following)
        return {"every": str(period)} | ({"start": self._spelt(start)} if start else {})

    def _bounded(self, rule: Definition) -> Definition:
        if end := self._moment(self.periodic, "expires"):
            # beat no longer sends it at that very moment.
            rule["end"] = self._spelt(end - timedelta(seconds=1))
        is_one_off = self.periodic.fields.get("one_off")
        if is_one_off and self.periodic.fields.get("total_run_count"):
            raise ValidationError(_("It was to run once, and has."))
        due = Timetable(clean_rule(rule, self._zone, self.now), self._zone, self.now).after(
            self.now
        )
        if not due:
            raise ValidationError(_("It has no due time left."))
        if is_one_off and "at" not in rule:
            rule = {"at": self._spelt(due.at)}
            text = _("It runs once, at its next time, %s. Activate it before then.") % rule["at"]
            self.job.remark(self.periodic.at("one_off"), text)
        return rule

    def _moment(self, row: Row, field: str) -> datetime | None:
        moment = row.moment(field)
        if moment is None:
            return None
        moment = moment.astimezone(UTC) if moment.tzinfo else wall_time(moment, self._own_zone)
        return moment.replace(microsecond=0)

    def _spelt(self, moment: datetime) -> str:
        """With its offset, so that it holds in a repeated hour and under another default zone."""
        return moment.astimezone(self._zone).isoformat(" ", "seconds")
