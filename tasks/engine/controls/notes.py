"""Notes for the next shift, and the line that an action leaves in an execution's timeline."""

from collections.abc import Collection
from datetime import datetime

from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from tasks.db.lock import engine_transaction
from tasks.details import Detail, Wording
from tasks.engine.queue import journal
from tasks.errors import Refused
from tasks.models import Execution, Note

NOTED = Wording("noted", gettext_noop("Note by {by}: {text}"))


def write_in_timeline(
    executions: Collection[Execution], what: Detail, by: str, note: str, now: datetime
) -> None:
    """Add what was done, and the note if there is one. Call it inside the engine's transaction."""
    detail = Detail.of(what, NOTED(by=by, text=note) if note else "")
    for execution in executions:
        journal.note_event(execution, detail, now)
    journal.save(executions)


def add_note(execution: Execution, by: str, text: str) -> tuple[Note, bool]:
    """Returns the note, and whether it is new. One that repeats the latest note is not."""
    with engine_transaction():
        stored = Execution.objects.light().select_related("task").filter(pk=execution.pk).first()
        if stored is None:
            raise Refused(_("Execution %d is no longer stored.") % execution.pk)
        place = {"task": stored.task, "date": stored.date, "execution_id": stored.pk}
        latest = Note.objects.filter(**place, by=by).last()
        if latest and latest.text == text:
            return latest, False
        now = timezone.now()
        write_in_timeline([stored], Detail(), by, text, now)
        return Note.objects.create(**place, by=by, at=now, text=text), True
