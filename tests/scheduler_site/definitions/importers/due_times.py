"""An imported task's due times, to hold them to those of the scheduler that it came from."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from calendars.rules import clean_rule
from calendars.timetable import Timetable
from tests.support.parts import FIRST_MOMENT

NOW = datetime.fromtimestamp(FIRST_MOMENT, UTC)
YEAR = timedelta(days=366)
#: Northern and southern summers, a change at midnight, and none.
ZONES = ("UTC", "Europe/Madrid", "America/New_York", "Australia/Sydney", "America/Havana")


def due_times(task, start, end):
    zone, found = ZoneInfo(task.get("time_zone", "UTC")), set()
    for rule in task.get("schedules", ()):
        timetable, moment = Timetable(clean_rule(rule, zone, start), zone, start), start
        while (due := timetable.after(moment)) and (moment := due.at) <= end:
            found.add(moment)
    return found


def assert_same_times(task, theirs, start, end):
    """They may differ only where the clocks change, and only if the description says so."""
    zone, margin = ZoneInfo(task.get("time_zone", "UTC")), timedelta(hours=1, seconds=1)
    different = due_times(task, start, end) ^ {at for at in theirs if start < at <= end}
    if "clocks" in task.get("description", ""):
        different = {
            at
            for at in different
            if (at - margin).astimezone(zone).utcoffset() == at.astimezone(zone).utcoffset()
        }
    assert not different, (sorted(different)[:3], task)
