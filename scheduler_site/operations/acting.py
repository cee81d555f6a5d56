"""What all operator actions share: rights, the note, the audit entry, the effect and a dry run."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.text import normalize_newlines
from django.utils.translation import gettext as _

from calendars.zones import format_moment
from scheduler_site import audit
from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.shapes import as_typed
from scheduler_site.operations.receipts import Receipt, effect_of
from tasks import access
from tasks.details import Detail
from tasks.engine.controls import effects
from tasks.models import Execution, Permission, Task
from tasks.models.project import Actor
from tasks.readers import hidden_from

MAX_NOTE_LENGTH = 2000


class Act:
    """An action under way. Its block ends with `return act.did(...)` or `act.repeated(...)`."""

    def __init__(
        self, user: Actor, verb: str, task: Task, note: str, dry_run: bool, watcher: effects.Watcher
    ) -> None:
        #: What a control is told: who acts, and the checked note.
        self.by, self.note = access.name_of(user), note
        self._user, self._verb, self._task = user, verb, task
        self._dry_run, self._watcher = dry_run, watcher
        self._remarks = Detail()

    def is_new(self, execution: Execution) -> bool:
        """Whether this action launched it, as opposed to an earlier request."""
        return self._watcher.is_new(execution)

    def remark(self, detail: Detail | str) -> None:
        """Add to the effect what no change of an execution shows. A dry run tells it too."""
        self._remarks = Detail.of(self._remarks, detail)

    def mention(self, executions: Iterable[Execution]) -> None:
        """Count these queued executions in the effect, though they stand as they did."""
        self._watcher.mentioned.update(execution.pk for execution in executions)

    def did(
        self, message: Detail | str, execution: Execution | None = None, **facts: Any
    ) -> Receipt:
        """Audit the action, with those facts that are not empty."""
        audit.record(self._user, self._verb, self._task, self._changes(execution, facts))
        return self.tell(message, execution)

    def also_did(self, executions: Iterable[Execution], **facts: Any) -> None:
        """Audit it on the other tasks that it has launched too, once each."""
        by_task = {row.task: row for row in executions if row.task_id != self._task.pk}
        entries = [(self._verb, task, self._changes(row, facts)) for task, row in by_task.items()]
        audit.record_many(self._user, entries)

    def _changes(self, execution: Execution | None, facts: dict[str, Any]) -> audit.Changes:
        facts = {"execution": execution and execution.pk, **facts, "note": self.note}
        return {key: (None, fact) for key, fact in facts.items() if fact}

    def tell(self, message: Detail | str, execution: Execution | None = None) -> Receipt:
        """As `did`, for work that has written its own entry in the audit log."""
        return self._receipt(Detail.of(message), execution, self.by, timezone.now(), False)

    def repeated(
        self, message: Detail | str, by: str, at: datetime, execution: Execution | None = None
    ) -> Receipt:
        """Nothing changed, since `by` had done it at `at`. The receipt adds that to `message`."""
        when = format_moment(at, self._task.zone)
        who = _("That was done by %(by)s at %(when)s. Nothing changed.") % {"by": by, "when": when}
        return self._receipt(Detail.of(message, who), execution, by, at, True)

    def _receipt(
        self, message: Detail, execution: Execution | None, by: str, at: datetime, is_repeat: bool
    ) -> Receipt:
        changes = self._watcher.changes()
        hidden = hidden_from(
            self._user, [message, self._remarks], {change.task for change in changes}
        )
        shown = [change for change in changes if change.task not in hidden.tasks]
        unnamed = [change for change in changes if change.task in hidden.tasks]
        is_rolled_back = self._dry_run and execution is not None and self.is_new(execution)
        return Receipt(
            message=message.worded(hidden),
            by=by,
            at=at,
            is_repeat=is_repeat,
            is_dry_run=self._dry_run,
            execution=None if is_rolled_back else execution,
            changes=shown,
            effect=f"{effect_of(shown, unnamed)} {self._remarks.worded(hidden)}".strip(),
            has_remarks=bool(self._remarks.sentences),
            hidden_changes=len(unnamed),
        )


@contextmanager
def acting(
    user: Actor,
    verb: str,
    task: Task,
    note: str = "",
    dry_run: bool = False,
    *,
    permission: str = Permission.LAUNCH,
    needs_note: bool = False,
    only_new: bool = False,
) -> Iterator[Act]:
    """The engine's transaction for one action on `task`. `verb` names it in the audit log."""
    access.require(user, permission, task.project_id)
    note = checked_note(note, needs_note and not dry_run)
    with effects.watching(dry_run, only_new) as watcher:
        yield Act(user, verb, task, note, dry_run, watcher)


def checked_note(note: str, is_needed: bool = False) -> str:
    note = normalize_newlines(note).strip()
    if len(note) > MAX_NOTE_LENGTH:
        message = _("A note can be at most %s characters long.") % f"{MAX_NOTE_LENGTH:,}"
        raise ValidationError({"note": message})
    if is_needed and not note:
        raise ValidationError({"note": _("This needs a note, for the record.")})
    place = ErrorPath()
    as_typed(note, place.at("note"))
    place.raise_problems()
    return note
