"""What a new `day_starts` or zone means for tasks, and for the executions that they have."""

from collections.abc import Collection, Sequence
from datetime import time

from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from calendars.business_days import BusinessDays
from scheduler_site.definitions.parsing.shapes import listed
from scheduler_site.definitions.saving.change import TaskChange
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.stored import load_tasks
from tasks.engine.controls import redating
from tasks.models import Project, Task


def after_project_changed(before: Project, project: Project) -> None:
    """In the transaction that stored the project."""
    if before.day_starts != project.day_starts:
        redating.follow_project(project)


def notes_on_day_starts(
    before: Project, project: Project, names: LookupContext, but_tasks: Collection[str] = ()
) -> list[str]:
    """For an administrator. `names` must know the project as it will be."""
    if project.day_starts == before.day_starts:
        return []
    notes = _on_redated(redating.count_redated_in(before, project.day_starts))
    if project.day_starts in (None, time.min):
        return notes
    tasks = Task.objects.filter(project=before, day_starts=None, calendar__isnull=False)
    now = timezone.now()
    losing = [
        name
        for name, task in sorted(load_tasks(tasks.filter(launch=Task.Launch.SCHEDULED)).items())
        if name not in but_tasks
        and any(names.lost_run(task, row.rule, row.anchor, now) for row in task.schedule_rows)
    ]
    text = _(
        "These lose runs that now belong to a closed day, though the clock shows an open one: %s."
    )
    return [*notes, text % listed(losing)] if losing else notes


def note_redated(changes: Sequence[TaskChange], names: LookupContext) -> None:
    for change in changes:
        keys = [key for key in ("day_starts", "time_zone", "project") if key in change.keys]
        if not (change.stored and keys):
            continue
        days = BusinessDays(change.parsed.zone, names.day_starts(change.parsed))
        if days != change.stored.row.business_days:
            for note in _on_redated(redating.count_redated({change.stored.row.pk: days})):
                change.place.at(keys[0]).note(note)


def _on_redated(count: int) -> list[str]:
    text = ngettext(
        "This gives %d stored execution another business date.",
        "This gives %d stored executions another business date.",
        count,
    )
    return [text % count] if count else []
