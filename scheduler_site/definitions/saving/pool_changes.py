"""The rules between pools and the tasks that use them, whichever of the two is edited."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from django.utils.translation import gettext as _

from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.shapes import listed, nearest, quoted
from scheduler_site.definitions.saving.change import TaskChange, compare
from scheduler_site.definitions.saving.writing import write_tasks
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.stored import load_tasks
from tasks.db.bulk import batches
from tasks.engine.controls import edits
from tasks.errors import Refused
from tasks.models import Pool, Task
from tasks.models.project import Actor


def check_uses(changes: Sequence[TaskChange], names: LookupContext) -> None:
    """Against the pools as they are now, so that in a transaction the answer holds."""
    using = [each for each in changes if "uses" in each.keys and each.parsed.options["uses"]]
    if not using:
        return
    sizes = dict(Pool.objects.values_list("name", "size")) | names.planned_pools
    for change in using:
        for name, share in change.parsed.options["uses"].items():
            here = change.place.at("uses", name[:200])
            if name not in sizes:
                hint = nearest(name, sizes) if sizes else _("An administrator can add one.")
                here.refuse(f"{_('There is no pool named %s.') % quoted(name)} {hint}")
            elif _exceeds(share, sizes[name]):
                here.refuse(
                    _("%(pool)s has a size of %(size)d, so this task could never start.")
                    % {"pool": quoted(name), "size": sizes[name]}
                )


def why_size_is_too_small(name: str, size: int, but_tasks: Collection[str] = ()) -> str:
    """For an administrator: the tasks that a pool of this size would never let start."""
    shares = {
        task: share
        for task, share in _shares(name).items()
        if task not in but_tasks and _exceeds(share, size)
    }
    if not shares:
        return ""
    text = _(
        "These use up to %(most)d of %(pool)s, and could never start: %(who)s. "
        "Lower their shares first, or give 0 to hold back every task."
    )
    return text % {"most": max(shares.values()), "pool": quoted(name), "who": listed([*shares])}


def why_pool_stays(name: str) -> str:
    """For an administrator: why the pool cannot be deleted. Empty if it can."""
    users = list(_shares(name))
    text = _("The pool %(pool)s is in use, by %(who)s.")
    return text % {"pool": quoted(name), "who": listed(users)} if users else ""


def after_pool_changed(before: Pool | None, after: Pool | None, user: Actor) -> None:
    """In the transaction that made, changed or deleted the pool. Raises Refused to undo it."""
    if before:
        name = before.name
        if refusal := why_size_is_too_small(name, after.size) if after else why_pool_stays(name):
            raise Refused(refusal)
        if after and after.name != name:
            _follow_rename(name, after.name, user)
    edits.pools_saved()


def _follow_rename(old: str, new: str, user: Actor) -> None:
    names = LookupContext(user)
    for some in batches(_shares(old)):
        changes = []
        for stored in load_tasks(Task.objects.filter(name__in=some)).values():
            uses = {new if key == old else key: n for key, n in stored.options["uses"].items()}
            followed = replace(stored, options=stored.options | {"uses": uses})
            changes.append(compare(followed, stored, ErrorPath()))
        write_tasks(changes, names)


def _shares(pool: str) -> dict[str, Any]:
    """By the name of the task. SQLite cannot look up a JSON key that holds a quote."""
    rows = Task.objects.exclude(uses={}).order_by("name").values_list("name", "uses")
    return {task: uses[pool] for task, uses in rows if pool in uses}


def _exceeds(share: int | str, size: int) -> bool:
    return isinstance(share, int) and 0 < size < share
