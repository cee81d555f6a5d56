"""Which date "today" is, where tasks differ in their zones and in when their days start."""

from collections import Counter
from collections.abc import Collection, Mapping
from datetime import date, datetime

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from calendars.zones import FIRST_YEAR, LAST_YEAR, parse_date
from tasks.models import Task
from tasks.models.status import LIVE
from tasks.outlook.prediction import Prediction

_OPEN_DATES_NAMED = 3


def present_date(tasks: Collection[Task], now: datetime) -> date:
    """The present date of most of the batch: the tasks with a deadline, or else with waits.

    So at 03:00 a night batch is still shown, however many other tasks turned over at midnight.
    """
    active = [task for task in tasks if task.active]
    timed = [task for task in active if task.deadline is not None]
    waiting = [task for task in active if task.has_needs]
    votes = _present_dates(timed or waiting or _launched_by_themselves(active) or active, now)
    if not votes:
        return now.astimezone(timezone.get_default_timezone()).date()
    return min(votes, key=lambda day: (-votes[day], day))


def open_dates(prediction: Prediction, tasks: Mapping[int, Task], shown: date) -> list[date]:
    """Beside a present date: the other present ones, and the last whose work is still live."""
    present = set(_present_dates(_launched_by_themselves(tasks.values()), prediction.now))
    if present and shown not in present:
        return []
    live = {run.date for run in prediction.runs if run.status in LIVE and run.task_id in tasks}
    return sorted((present | live) - {shown})[-_OPEN_DATES_NAMED:]


def checked_date(text: date | str | None) -> date | None:
    """None stands for the present date."""
    if text in (None, "", "today"):
        return None
    day = parse_date(text)
    if not FIRST_YEAR <= day.year <= LAST_YEAR:
        raise ValidationError(
            _("The year of “%(typed)s” must be from %(first)d to %(last)d.")
            % {"typed": day, "first": FIRST_YEAR, "last": LAST_YEAR}
        )
    return day


def _launched_by_themselves(tasks: Collection[Task]) -> list[Task]:
    return [task for task in tasks if task.active and task.launch != Task.Launch.MANUAL]


def _present_dates(tasks: Collection[Task], now: datetime) -> Counter[date]:
    votes: Counter[date] = Counter()
    for days, count in Counter(task.business_days for task in tasks).items():
        votes[days.date_of(now)] += count
    return votes
