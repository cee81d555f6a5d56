"""The business date of a file, for a watch with `date_in_name`."""

import posixpath
from datetime import date, datetime, timedelta
from typing import Any

from calendars.name_dates import dates_in
from tasks.db.new_rows import new_row
from tasks.engine.queue import drafts
from tasks.models import Execution, Status, Watch
from tasks.models.status import Phase, Purpose

#: A number that reads as a date outside these bounds is taken for something else, such as an id.
_FIRST_DATE = date(1970, 1, 1)
_AHEAD = timedelta(days=366)


def drafts_for(watch: Watch, key: str, path: str, now: datetime, **fields: Any) -> list[Execution]:
    """The drafts of a file's launch, or an error that runs nothing if its name gives no date."""
    task = watch.task
    if not watch.date_in_name:
        return drafts.runs(task, key, now, now, file=path, **fields)
    today = task.business_days.date_of(now)
    days = _dates(path, watch.date_in_name, today)
    if len(days) == 1:
        purpose = Purpose.REPAIR if days[0] < today else None
        fields |= {"business_date": days[0], "purpose": purpose}
        return drafts.runs(task, key, now, now, file=path, **fields)
    found = f"several dates ({', '.join(map(str, days))})" if days else "no date"
    name = posixpath.basename(path)
    error = new_row(
        Execution,
        task=task,
        launch_key=key,
        file=path,
        due_at=now,
        created_at=now,
        finished_at=now,
        business_date=today,
        status=Status.ERROR,
        phase=Phase.PRECONDITION,
        detail=f"The name {name} has {found} like {watch.date_in_name}, so nothing was run.",
        revision=task.revision,
        **fields,
    )
    return [error]


def date_to_repeat(earlier: Execution, now: datetime) -> date:
    """The date for a Run again or a Resume. A name that gave none is read by today's pattern."""
    if (
        earlier.file
        and earlier.status == Status.ERROR
        and not (earlier.attempt or earlier.parent_id)
    ):
        task = earlier.task
        pattern = Watch.objects.filter(task=task).values_list("date_in_name", flat=True).first()
        days = _dates(earlier.file, pattern, task.business_days.date_of(now)) if pattern else []
        if len(days) == 1:
            return days[0]
    return earlier.date


def _dates(path: str, pattern: str, today: date) -> list[date]:
    return dates_in(posixpath.basename(path), pattern, _FIRST_DATE, today + _AHEAD)
