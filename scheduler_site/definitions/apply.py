"""The whole definition file: applying one, and making one of what is stored."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from django.core.exceptions import PermissionDenied
from django.utils.translation import gettext as _

from dueline.definition_files import Layer
from scheduler_site.definitions.document import VERSION
from scheduler_site.definitions.overlays import Overlays
from scheduler_site.definitions.parsing.errors import DefinitionError, EntryDenied, Path, Problem
from scheduler_site.definitions.parsing.shapes import Definition
from scheduler_site.definitions.plan import Change, Plan, Progress
from scheduler_site.definitions.save import retrying
from scheduler_site.definitions.sections import SECTIONS
from scheduler_site.definitions.task.export import definition_of
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.stored import load_tasks
from tasks.models import Task
from tasks.models.project import Actor


@dataclass(frozen=True)
class Applied:
    changes: list[Change]
    unchanged: int
    notes: list[Problem]


def apply_document(
    document: Any,
    user: Actor,
    dry_run: bool = False,
    prune: bool = False,
    progress: Progress = lambda done, total: None,
    imported: Collection[Path] = (),
) -> Applied:
    """Create or update by name, all or nothing. Raises DefinitionError or PermissionDenied."""

    def attempt() -> Applied:
        plan = Plan(LookupContext(user), imported)
        plan.read(document, prune, progress)
        if plan.changes and not dry_run:
            plan.write()
        return Applied(plan.changes, plan.unchanged, plan.place.notes)

    return retrying(attempt)


def apply_files(
    layers: Sequence[Layer],
    user: Actor,
    dry_run: bool = False,
    prune: bool = False,
    progress: Progress = lambda done, total: None,
) -> Applied:
    """As `apply_document`. Each problem, note and denial names its file and line."""
    overlays = Overlays(layers)
    try:
        applied = apply_document(
            overlays.document, user, dry_run, prune, progress, overlays.imported
        )
    except DefinitionError as error:
        raise DefinitionError(map(overlays.locate, error.problems)) from None
    except EntryDenied as error:
        raise PermissionDenied(str(overlays.locate(error.problem))) from None
    return replace(applied, notes=[overlays.locate(note) for note in applied.notes])


def why_not_applied(error: DefinitionError) -> str:
    return "\n".join([_("Nothing was applied."), *error.messages])


def export_document() -> Definition:
    document: Definition = {"version": VERSION}
    for section in SECTIONS:
        rows = map(section.load, section.model._default_manager.all())
        if definitions := [section.definition(row) for row in rows]:
            document[section.key] = definitions
    loaded = load_tasks(Task.objects.all())
    return document | {"tasks": [definition_of(loaded[name]) for name in sorted(loaded)]}
