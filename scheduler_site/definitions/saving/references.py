"""The tasks that a file's tasks refer to, and what it means if `apply --prune` deletes those."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from django.utils.translation import gettext as _

from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.shapes import quoted
from scheduler_site.definitions.saving import dependents
from scheduler_site.definitions.saving.change import TaskChange
from scheduler_site.definitions.saving.wait_rules import Part, Reader, place_in
from scheduler_site.definitions.task.parsed import ParsedTask
from scheduler_site.definitions.task.stored import StoredTask
from scheduler_site.definitions.task.visibility import task_named_by
from tasks.models.project import Actor


@dataclass
class References:
    #: Each task that the file links to, and where.
    linked: list[tuple[str, ErrorPath]] = field(default_factory=list)
    #: Each task that a condition in the file names, and where.
    in_conditions: list[tuple[str, ErrorPath]] = field(default_factory=list)
    #: Each task that is waited for or read from, with the task of the file that does so.
    needed: set[tuple[str, str]] = field(default_factory=set)
    #: Those of them that were not needed before, and where.
    newly_needed: list[tuple[str, ErrorPath]] = field(default_factory=list)

    def add(self, change: TaskChange) -> None:
        parsed = change.parsed
        self.linked += parsed.link_places.items()
        for phase, index, condition in parsed.conditions_before:
            self.in_conditions.append((task_named_by(condition), change.place.at(phase, index)))
        before = _needs(change.stored) if change.stored else {}
        for name, part in _needs(parsed).items():
            self.needed.add((name, parsed.name))
            if name not in before:
                self.newly_needed.append((name, place_in(change, part)))

    def check_pruning(
        self,
        deleted: Mapping[str, StoredTask],
        in_file: Collection[str],
        user: Actor,
        place: ErrorPath,
    ) -> None:
        for name, here in (*self.linked, *self.newly_needed):
            if name in deleted:
                here.refuse(_("%s is not in the file, so pruning would delete it.") % quoted(name))
        for name, here in self.in_conditions:
            if name in deleted:
                here.note(_("Pruning deletes %s, so this task is always skipped.") % quoted(name))
        relinked = {child for child, _here in self.linked}
        needing = (dependents.WAIT, dependents.OUTPUT)
        affected = [
            each
            for each in dependents.of_tasks(each.row for each in deleted.values())
            if each.owner.name not in (relinked if each.use is dependents.STEP else in_file)
            or (each.use in needing and (each.name, each.owner.name) in self.needed)
        ]
        for note in dependents.sentences(affected, user):
            place.note(note)


def _needs(task: ParsedTask) -> dict[str, Part]:
    """The tasks that it waits for or reads from, each with a part of it that does so."""
    read: dict[str, Part] = {each.output[0]: Reader(each.name) for each in task.output_readers}
    return read | {wait.task: wait for wait in task.all_waits if wait.task and not wait.deleted_id}
