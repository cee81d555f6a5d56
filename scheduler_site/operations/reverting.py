"""Saves an earlier definition of a task as a new revision."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from scheduler_site.definitions.parsing.errors import StaleEdit
from scheduler_site.definitions.parsing.shapes import Definition
from scheduler_site.definitions.save import list_maintains_for, save_task
from scheduler_site.definitions.saving.approval_rules import require_to_weaken
from scheduler_site.definitions.task.differences import definition_diff
from scheduler_site.definitions.task.export import task_definition
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.visibility import censored
from scheduler_site.operations.acting import acting
from scheduler_site.operations.receipts import Receipt
from tasks import access
from tasks.errors import Refused
from tasks.masking import MASK
from tasks.models import Permission, Task
from tasks.models.project import Actor

#: These stay as they are today. Taking them back would break addresses, change who sees the task,
#: or switch it on or off, none of which someone who undoes an edit expects.
_KEPT = ("name", "project", "active")


@dataclass(frozen=True)
class RevertReceipt(Receipt):
    #: From today's definition to the new one, as (tone, line) pairs.
    diff: Sequence[tuple[str, str]] = ()
    #: What saving accepted, but deserves a look.
    notes: Sequence[str] = ()


def revert(
    user: Actor,
    task: Task,
    to: int,
    note: str = "",
    dry_run: bool = False,
    expected_revision: int | None = None,
) -> RevertReceipt:
    """`expected_revision` is the revision against which the user was shown the difference."""
    access.require(user, Permission.EDIT, task.project_id)
    catalogs = list_maintains_for(_definition(user, task, to), user, task)
    with acting(user, "revert", task, note, dry_run, permission=Permission.EDIT) as act:
        task = Task.with_deleted.get(pk=task.pk)
        if task.deleted_at:
            raise StaleEdit(_("This task has been deleted. Nothing was saved."))
        require_to_weaken(user, [task])
        before, was = task_definition(task), task.revision
        saved = save_task(_definition(user, task, to), user, task=task, catalogs=catalogs)
        names = {"task": task.name, "to": to, "new": saved.task.revision}
        if not saved.changed:
            latest = task.revisions.defer("definition").get(number=was)
            message = _("%(task)s has the definition of revision %(to)d already.") % names
            receipt = act.repeated(message, latest.author, latest.created_at)
        elif expected_revision not in (None, was):
            raise StaleEdit
        else:
            message = _("Reverted %(task)s to revision %(to)d, as revision %(new)d.") % names
            receipt = act.did(message, to=to, revision=saved.task.revision)
        after = task_definition(saved.task)
    diff = definition_diff(task, user, before, after)
    return RevertReceipt(**vars(receipt), diff=diff, notes=saved.notes)


def _definition(user: Actor, task: Task, number: int) -> Definition:
    """What to save. It has no secrets, so saving keeps today's."""
    revisions = task.revisions.filter(number=number) if 0 < number <= task.revision else None
    if not revisions:
        message = _("%(task)s has no revision %(number)d stored. Its newest is %(newest)d.")
        values = {"task": task.name, "number": number, "newest": task.revision}
        raise ValidationError({"to": message % values})
    today, names = task_definition(task), LookupContext(user)
    old = {key: value for key, value in revisions[0].definition.items() if key not in _KEPT}
    old |= {key: today[key] for key in _KEPT if key in today}
    shown, shown_today = censored(old, task, names), censored(today, task, names)
    for key in sorted(old.keys() | today.keys()):
        if _same(old.get(key), today.get(key)):
            continue
        # Saving keeps what is hidden from the user, which would leave the task half reverted.
        if shown.get(key) != old.get(key) or shown_today.get(key) != today.get(key):
            raise Refused(_("Revision %d differs in a part that you may not view.") % number)
        if MASK in _as_text(old.get(key)) and MASK not in _as_text(today.get(key)):
            message = _(
                "Under “%(key)s”, revision %(number)d held a value that has become a secret since, "
                "and is masked. Edit the task instead."
            )
            raise Refused(message % {"key": key, "number": number})
    return shown


def _same(old: object, new: object) -> bool:
    return _as_text(old) == _as_text(new)


def _as_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True, default=str)
