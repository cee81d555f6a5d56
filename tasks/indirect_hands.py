"""Who caused an execution, or chose its values, without launching it or editing its task.

They may not approve it either: one person could otherwise schedule a payment, or type its amount
into the task before it, and then approve it alone.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import date
from itertools import pairwise

from django.db.models import Max
from django.utils.translation import gettext as _

from tasks import approvers
from tasks.approvers import Barred
from tasks.db import bulk
from tasks.models import Execution, Parameter, Revision, Standing, Task, Trigger, Wait

_LAUNCHING_KEYS = ("schedules", "watch", "start_when_ready")
_WORKFLOW_KEYS = ("group", "dependencies", "parameters")
_BY_ITSELF = (Trigger.SCHEDULE, Trigger.CATCH_UP, Trigger.FILE, Trigger.READY)


def barred_from_approving(execution: Execution) -> Barred:
    line = _with_ancestors([execution.pk])
    barred = dict.fromkeys(
        _hands_upstream(line), _("you launched or set to OK what starts it or gives it a value")
    )
    for task_id in _producers({row.task_id for row in line}):
        barred[approvers.last_author(task_id)] = _(
            "you were the last to change a task whose output it reads"
        )
    for row in line:
        if row.trigger in _BY_ITSELF:
            author = _last_to_change(row.task_id, _LAUNCHING_KEYS)
            barred[author] = _("you were the last to change when it is launched")
        if row.pk != execution.pk:
            author = _last_to_change(row.task_id, _WORKFLOW_KEYS)
            barred[author] = _("you were the last to change the steps or values of its workflow")
    return barred


def _with_ancestors(ids: Collection[int]) -> list[Execution]:
    rows = _stored(ids)
    return rows + _stored({pk for row in rows for pk in row.ancestor_ids} - set(ids))


def _stored(ids: Collection[int]) -> list[Execution]:
    stored = Execution.objects.light().select_related("task")
    return [row for some in bulk.batches(ids) for row in stored.filter(pk__in=some)]


def _hands_upstream(level: Sequence[Execution]) -> Iterator[str]:
    """Follows the waits that launched these or gave them an output, and so on from there."""
    seen = {row.pk for row in level}
    while ids := _sources(level) - seen:
        level = [row for row in _with_ancestors(ids) if row.pk not in seen]
        seen |= ids | {row.pk for row in level}
        for row in level:
            if row.set_ok_by:
                yield row.set_ok_by
            if row.parent_id is None and row.trigger not in _BY_ITSELF:
                yield from approvers.launchers(row.pk)
        for pruned in ids - {row.pk for row in level}:
            yield from approvers.launchers(pruned)


def _sources(waiters: Sequence[Execution]) -> set[int]:
    """The ids of the executions, outside their own workflows, that met those waits."""
    by_date: dict[date, set[int]] = defaultdict(set)
    for waiter, awaited_id, which_date in _telling_waits(waiters):
        if which_date == Wait.Date.PREVIOUS:
            earlier = Standing.objects.filter(task=awaited_id, date__lt=waiter.date)
            if day := earlier.aggregate(last=Max("date"))["last"]:
                by_date[day].add(awaited_id)
        elif not _is_step_beside(waiter, awaited_id):
            by_date[waiter.date].add(awaited_id)
    standings = Standing.objects.values_list("execution_id", flat=True)
    return {
        pk
        for day, task_ids in by_date.items()
        for some in bulk.batches(task_ids)
        for pk in standings.filter(date=day, task__in=some)
    }


def _telling_waits(waiters: Sequence[Execution]) -> Iterator[tuple[Execution, int, str]]:
    """Each waiter with a task that launched it or gave it an output, and that wait's `date`."""
    by_task = defaultdict(list)
    for waiter in waiters:
        by_task[waiter.task_id].append(waiter)
    read = _outputs_read(by_task)
    for some in bulk.batches(by_task):
        waits = Wait.objects.filter(task__in=some, awaited__isnull=False)
        for task_id, awaited_id, which_date in waits.values_list("task", "awaited", "date"):
            for waiter in by_task[task_id]:
                if waiter.trigger == Trigger.READY or (task_id, awaited_id) in read:
                    yield waiter, awaited_id, which_date


def _is_step_beside(waiter: Execution, task_id: int) -> bool:
    root_id = waiter.root_id
    return bool(root_id) and Execution.objects.filter(root=root_id, task=task_id).exists()


def _producers(task_ids: Collection[int]) -> set[int]:
    """The tasks whose outputs reach these, directly or through others."""
    found: set[int] = set()
    while task_ids := {producer for _reader, producer in _outputs_read(task_ids)} - found:
        found |= task_ids
    return found


def _outputs_read(task_ids: Collection[int]) -> set[tuple[int, int]]:
    """The ids of each reader, and of a task that it reads from."""
    readers = Parameter.objects.filter(source=Parameter.Source.OUTPUT)
    pairs = set()
    for some in bulk.batches(task_ids):
        references = readers.filter(task__in=some).values_list("task", "value")
        named = [(reader, reference.rpartition(".")[0]) for reader, reference in references]
        tasks = Task.objects.filter(name__in={name for _reader, name in named})
        ids = dict(tasks.values_list("name", "pk"))
        pairs |= {(reader, ids[name]) for reader, name in named if name in ids}
    return pairs


def _last_to_change(task_id: int, keys: Sequence[str]) -> str:
    """Empty if the revision that changed one of these keys may have been pruned."""
    revisions = Revision.objects.filter(task=task_id)
    rows = revisions.values_list("number", "author", *(f"definition__{key}" for key in keys))
    newest_first = [*rows, (0, "")]
    for (number, author, *after), (earlier, _author, *before) in pairwise(newest_first):
        if after != before:
            return str(author) if earlier == number - 1 else ""
    return ""
