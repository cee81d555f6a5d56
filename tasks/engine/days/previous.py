"""The last earlier date on which a task was due, by its schedules and the day's record."""

from datetime import date, datetime, timedelta
from functools import cached_property

from tasks.engine.days.due import DueDates
from tasks.engine.days.reading import DayRecord, TaskDay
from tasks.models import SystemSettings, Task
from tasks.models.standing import RECORD_KEPT


class PreviousDates:
    def __init__(self, due: DueDates, record: DayRecord, now: datetime) -> None:
        self._due, self._record, self._now = due, record, now
        self._planned: dict[TaskDay, date | None] = {}
        self._recorded: dict[TaskDay, date | None] = {}

    def planned(self, task_id: int, day: date) -> date | None:
        """By the present schedules."""
        if (task_id, day) not in self._planned:
            self._planned[task_id, day] = self._due.previous(task_id, day)
        return self._planned[task_id, day]

    def forget(self) -> None:
        """The schedules have changed."""
        self._planned.clear()

    def known(self, task_id: int, day: date) -> date | None:
        """None if the record could not have that date: it came before the task, or the record."""
        planned = self.planned(task_id, day)
        if planned and (dropped := self._dropped_since(task_id, planned, day)):
            return dropped
        if planned and self._record.work(task_id, planned):
            return planned
        task, family = self._due.tasks[task_id], self._due.with_workflows(task_id)
        timed = {pk for pk in family if self._due.tasks[pk].launch == Task.Launch.SCHEDULED}
        known_since = max(task.created_at, self._record_began_at, self._now - RECORD_KEPT)
        if planned:
            runs = {pk: at for pk in family if (at := self._due.last_run(pk, planned))}
            if max(runs.values(), default=task.business_days.start_of(planned)) < known_since:
                return None
            if not timed or any(
                pk not in timed
                or self._record.is_expected(pk, at)
                or self._record.work(pk, planned)
                for pk, at in runs.items()
            ):
                return planned
        # The schedules have changed since, or as a `delay` they tell nothing of the past.
        recorded = self._last_recorded(task_id, day)
        return recorded if recorded and task.business_days.end_of(recorded) > known_since else None

    def _dropped_since(self, task_id: int, planned: date, day: date) -> date | None:
        """The last date between these two that was due until the schedules or calendar changed."""
        today = self._due.tasks[task_id].business_days.date_of(self._now)
        if planned >= min(today, day - timedelta(days=1)):
            return None
        recorded = self._last_recorded(task_id, day)
        return recorded if recorded and recorded > planned else None

    def _last_recorded(self, task_id: int, day: date) -> date | None:
        if (task_id, day) not in self._recorded:
            family = (self._due.tasks[pk] for pk in self._due.with_workflows(task_id))
            timed = [
                task.pk
                for task in family
                if task.launch == Task.Launch.SCHEDULED
                or (task.start_when_ready and self._due.follows_a_schedule(task.pk))
            ]
            found = self._record.last_date_before(timed, day) if timed else None
            self._recorded[task_id, day] = found
        return self._recorded[task_id, day]

    @cached_property
    def _record_began_at(self) -> datetime:
        return SystemSettings.load().record_began_at or self._now - RECORD_KEPT
