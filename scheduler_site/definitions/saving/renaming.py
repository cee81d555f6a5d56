"""Conditions and parameters hold another task by its name, so they follow when it is renamed."""

from dataclasses import replace

from django.utils.translation import gettext as _

from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.shapes import Definition
from scheduler_site.definitions.saving.change import TaskChange, compare
from scheduler_site.definitions.saving.dependents import (
    CONDITION,
    OUTPUT,
    WAIT,
    WORKFLOW,
    dependents_of,
    sentences,
)
from scheduler_site.definitions.saving.revising import revise
from scheduler_site.definitions.saving.writing import write_tasks
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.parsed import ParsedParameter
from scheduler_site.definitions.task.stored import StoredTask, load_tasks
from scheduler_site.definitions.task.visibility import TASK_CONDITION, task_named_by
from tasks.db.bulk import batches
from tasks.models import Task
from tasks.models.project import Actor


def follow_rename(old: str, new: str, user: Actor) -> list[str]:
    """Update the tasks that name the renamed one, in the same transaction. Returns notes."""
    by_name = dependents_of(Task, [old], CONDITION, OUTPUT)
    # These hold it by its id, so only what their definitions show has changed.
    by_id = [each for each in dependents_of(Task, [new], WORKFLOW, WAIT) if each.owner.name != new]
    ids = {each.owner.pk for each in by_name}
    revise({each.owner.pk for each in by_id} - ids, user)
    names = LookupContext(user)
    for some in batches(ids):
        loaded = load_tasks(Task.objects.filter(pk__in=some)).values()
        write_tasks([_followed(stored, old, new) for stored in loaded], names)
    texts = {
        CONDITION: _("These had a condition on %(name)s, which follows its new name: %(who)s."),
        OUTPUT: _("These read an output of %(name)s, and follow its new name: %(who)s."),
    }
    return [
        note
        for use, text in texts.items()
        for note in sentences([each for each in by_name if each.use is use], user, text)
    ]


def _followed(stored: StoredTask, old: str, new: str) -> TaskChange:
    def conditions(entries: list[Definition]) -> list[Definition]:
        return [
            {TASK_CONDITION: entry[TASK_CONDITION] | {"task": new}}
            if task_named_by(entry) == old
            else entry
            for entry in entries
        ]

    def parameter(each: ParsedParameter) -> ParsedParameter:
        source, output = each.output
        return replace(each, value=f"{new}.{output}") if source == old else each

    followed = replace(
        stored,
        only_if=conditions(stored.only_if),
        preconditions=conditions(stored.preconditions),
        parameters=[parameter(each) for each in stored.parameters],
    )
    return compare(followed, stored, ErrorPath())
