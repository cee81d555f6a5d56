"""A condition holds another task by its name, so it must follow when that task is renamed."""

from copy import copy
from dataclasses import replace

from scheduler_site.definitions.change import compare
from scheduler_site.definitions.draft import load_drafts
from scheduler_site.definitions.errors import Place
from scheduler_site.definitions.visibility import TASK_CONDITION, task_named_by
from scheduler_site.definitions.writing import write_tasks
from tasks.engine.bulk import batches
from tasks.models import Task
from tasks.models.project import Actor


def follow_rename(old: str, new: str, user: Actor) -> None:
    """In the renaming's transaction. Each task that follows gets a revision."""
    waiting = Task.objects.filter(preconditions__icontains=TASK_CONDITION)
    ids = [
        pk
        for pk, conditions in waiting.values_list("pk", "preconditions")
        if old in map(task_named_by, conditions)
    ]
    for some in batches(ids):
        changes = []
        for stored in load_drafts(Task.objects.filter(pk__in=some)).values():
            task = copy(stored.task)
            task.preconditions = [
                {TASK_CONDITION: entry[TASK_CONDITION] | {"task": new}}
                if task_named_by(entry) == old
                else entry
                for entry in task.preconditions
            ]
            changes.append(compare(replace(stored, task=task), stored, Place()))
        write_tasks(changes, user)
