"""A note for the next shift."""

from django.utils.translation import gettext as _

from scheduler_site.operations.acting import acting, checked_note
from scheduler_site.operations.receipts import Receipt
from tasks.engine.controls import notes
from tasks.models import Execution
from tasks.models.project import Actor


def note(user: Actor, execution: Execution, note: str, dry_run: bool = False) -> Receipt:
    with acting(user, "note", execution.task, note, dry_run) as act:
        added, is_new = notes.add_note(execution, act.by, checked_note(note, is_needed=True))
        if not is_new:
            message = _("%s has this note already.") % execution
            return act.repeated(message, added.by, added.at, execution)
        return act.did(_("Added the note to %s.") % execution, execution)
