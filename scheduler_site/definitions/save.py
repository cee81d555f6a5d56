"""The one way to create or change a task, for the pages, the API and the commands."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from django.db import IntegrityError
from django.utils.translation import gettext as _

from scheduler_site.definitions.parsing.errors import ErrorPath, StaleEdit
from scheduler_site.definitions.parsing.shapes import as_typed
from scheduler_site.definitions.saving.change import TaskChange, compare
from scheduler_site.definitions.saving.day_changes import note_redated
from scheduler_site.definitions.saving.graph import check_graph
from scheduler_site.definitions.saving.neighbours import note_neighbours
from scheduler_site.definitions.saving.renaming import follow_rename
from scheduler_site.definitions.saving.rights import check_rights, require_some_right
from scheduler_site.definitions.saving.rows import TaskRows
from scheduler_site.definitions.saving.wait_notes import note_waits
from scheduler_site.definitions.saving.writing import write_rows
from scheduler_site.definitions.task.approval import NO_APPROVAL
from scheduler_site.definitions.task.export import definition_of
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.reading import read_task
from scheduler_site.definitions.task.stored import StoredTask, load_task
from scheduler_site.definitions.task.visibility import censored
from tasks.actions.maintains.catalog import Catalog
from tasks.db.lock import engine_transaction
from tasks.models import Task
from tasks.models.approval import APPROVAL
from tasks.models.project import Actor

Result = TypeVar("Result")

_TRIES = 3


@dataclass(frozen=True)
class Saved:
    task: Task
    changed: bool
    #: Sentences for the user about what was accepted but deserves a look.
    notes: list[str]
    created: bool


def save_task(
    definition: Mapping[str, Any],
    user: Actor,
    *,
    task: Task | None = None,
    expected_revision: int | None = None,
    catalogs: dict[str, Catalog] | None = None,
) -> Saved:
    """Create a task or, given `task`, replace its whole definition, its name included.

    Scalars may be text or native. A secret that is left out or blank stays as it is stored.
    Raises DefinitionError, PermissionDenied, or StaleEdit, which is a Refused.
    """
    return _save_despite_races(
        lambda names: _save(definition, names, task, expected_revision),
        user,
        must_win=expected_revision is None,
        catalogs=catalogs,
    )


def list_maintains_for(
    definition: Mapping[str, Any], user: Actor, task: Task | None = None
) -> dict[str, Catalog]:
    """The slow part of saving a task, for a caller that saves it under the lock."""
    catalogs: dict[str, Catalog] = {}
    place = ErrorPath()
    entry = as_typed(definition, place)
    place.raise_problems()
    plan_task(entry, load_task(task) if task else None, LookupContext(user, catalogs), place)
    place.raise_problems()
    return catalogs


def save_by_name(definition: Mapping[str, Any], user: Actor) -> Saved:
    """As save_task, for whichever task has the definition's name by then, or for a new one."""
    return _save_despite_races(
        lambda names: _save(definition, names, _task_named(definition["name"], user), by_name=True),
        user,
        must_win=True,
    )


def change_task(
    task: Task, keys: Mapping[str, Any], user: Actor, *, expected_revision: int | None = None
) -> Saved:
    """As save_task, for some keys only, such as {"schedules": […]}. None removes a key."""
    return _save_despite_races(
        lambda names: _save(keys, names, task, expected_revision, whole=False),
        user,
        must_win=expected_revision is None,
    )


def retrying(work: Callable[[], Result]) -> Result:
    """Repeat the work if another edit wins a race, since checks run before the transaction."""
    for _try in range(_TRIES - 1):
        try:
            return work()
        except (StaleEdit, IntegrityError):
            continue
    return work()


def plan_task(
    entry: Any, stored: StoredTask | None, names: LookupContext, place: ErrorPath
) -> TaskChange | None:
    """Check a definition and compare it with the stored one. None if it has a problem."""
    if stored:
        require_some_right(names, stored)
    parsed = read_task(entry, stored, names, place)
    if parsed is None:
        return None
    change = compare(parsed, stored, place)
    if change.difference:
        check_rights(change, names)
    return change


def _save_despite_races(
    attempt: Callable[[LookupContext], Saved],
    user: Actor,
    must_win: bool,
    catalogs: dict[str, Catalog] | None = None,
) -> Saved:
    """With `must_win`, the last try holds the engine's lock, and so cannot lose a race."""
    # Listing maintains can be slow, so the tries share the lists and none is made under the lock.
    catalogs = catalogs or {}
    try:
        return retrying(lambda: attempt(LookupContext(user, catalogs)))
    except (StaleEdit, IntegrityError):
        if not must_win:
            raise
    with engine_transaction():
        return attempt(LookupContext(user, catalogs))


def _save(
    definition: Mapping[str, Any],
    names: LookupContext,
    task: Task | None,
    expected_revision: int | None = None,
    whole: bool = True,
    by_name: bool = False,
) -> Saved:
    user, place = names.user, ErrorPath()
    stored = load_task(task) if task else None
    if task and not stored:
        raise StaleEdit(_("This task has been deleted. Nothing was saved."))
    if stored:
        require_some_right(names, stored)
        if expected_revision not in (None, stored.row.revision):
            raise StaleEdit
        if not whole:
            definition = {**censored(definition_of(stored), stored.row, names), **definition}
            # Left out, an approval is kept. A key that is given as None is not left out.
            if APPROVAL in definition and definition[APPROVAL] is None:
                definition = {**definition, APPROVAL: NO_APPROVAL if stored.gates else None}
    entry = as_typed(definition, place)
    place.raise_problems()
    change = plan_task(entry, stored, names, place)
    place.raise_problems()
    assert change is not None
    if change.difference:
        note_neighbours([change], names)
        note_redated([change], names)
        note_waits([change], (), names)
        rows = TaskRows(change, names)
        with engine_transaction():
            if by_name and not stored and _task_named(definition["name"], user):
                raise StaleEdit
            check_graph([change], (), names)
            place.raise_problems()
            write_rows([rows], user)
            if stored and "name" in change.keys:
                for note in follow_rename(stored.name, change.parsed.name, user):
                    place.note(note)
        task = rows.task
    assert task is not None
    saved = Task.with_deleted.get(pk=task.pk)
    notes = [note.message for note in place.notes]
    return Saved(saved, bool(change.difference), notes, created=not stored)


def _task_named(name: str, user: Actor) -> Task | None:
    return Task.objects.visible_to(user).filter(name=name).first()
