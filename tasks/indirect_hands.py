"""Who caused an execution, or chose its values, without launching it or editing its task.

They may not approve it either: one person could otherwise schedule a payment, or type its amount
into the task before it, and then approve it alone. Repairing work that was due anyway is neither.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import date
from functools import partial
from itertools import pairwise
from typing import Any

from django.db.models import Max, Q
from django.utils.translation import gettext as _

from tasks import approvers
from tasks.approvers import Barred
from tasks.db import bulk
from tasks.models import Execution, Parameter, Revision, Standing, Status, Task, Trigger, Wait
from tasks.models.task import GROUP

Definition = Mapping[str, Any]
#: A waiter, the id of a task that it waits for, and that wait's `date`.
_Link = tuple[Execution, int, str]

#: By each trigger that needs no person, the key of a definition that sets it up.
_LAUNCHING_KEYS: dict[str, str] = {
    Trigger.SCHEDULE: "schedules",
    Trigger.CATCH_UP: "schedules",
    Trigger.FILE: "watch",
    Trigger.READY: "start_when_ready",
}
_WORKFLOW_KEYS = (GROUP, "dependencies", "parameters")


def barred_from_approving(execution: Execution) -> Barred:
    line = _with_ancestors([execution.pk])
    barred = dict.fromkeys(_starters(line), _("launched what starts it"))
    barred |= dict.fromkeys(_givers(line), _("gave a value to a task whose output it reads"))
    for task_id in _producers({row.task_id for row in line}):
        barred[approvers.last_author(task_id)] = _("last changed a task whose output it reads")
    by_id = {row.pk: row for row in line}
    for row in line:
        if key := _LAUNCHING_KEYS.get(row.trigger):
            barred[_last_to_change(row.task_id, [key])] = _("last changed when it is launched")
        if parent := by_id.get(row.parent_id or 0):
            author = _last_to_place(row.task, parent.task)
            barred[author] = _("last changed its place or its values in its workflow")
    return barred


def _starters(line: Sequence[Execution]) -> Iterator[str]:
    """Who launched what made it ready, unless they only repaired a launch that came by itself."""
    level, seen = list(line), {row.pk for row in line}
    while ids := _sources(_waits_of([row for row in level if row.trigger == Trigger.READY])) - seen:
        level = [row for row in _with_ancestors(ids) if row.pk not in seen]
        yield from _launchers_of_pruned(ids, level)
        for root in [row for row in level if _is_by_hand(row)]:
            # A repair that fails may have been meant to, so as to start a handler.
            if not root.has_failed and (first := _launched_by_itself(root)):
                level += _with_ancestors([first.pk])
            else:
                yield from approvers.launchers(root.pk)
        seen |= ids | {row.pk for row in level}


def _givers(line: Sequence[Execution]) -> Iterator[str]:
    """Who typed an output that reaches it, or a variable of a task that sets one."""
    level, seen = list(line), {row.pk for row in line}
    while ids := _sources(_reading_waits(level)) - seen:
        level = [row for row in _with_ancestors(ids) if row.pk not in seen]
        seen |= ids | {row.pk for row in level}
        yield from _launchers_of_pruned(ids, level)
        for row in level:
            if row.set_ok_by and row.outputs:
                yield row.set_ok_by
            if _is_by_hand(row) and _has_chosen_values(row):
                yield from approvers.launchers(row.pk)


def _is_by_hand(row: Execution) -> bool:
    return row.parent_id is None and row.trigger not in _LAUNCHING_KEYS


def _launched_by_itself(repair: Execution) -> Execution | None:
    """The launch of the same work that needed no person, alone or as a step."""
    same = Execution.objects.without_items().filter(
        Q(trigger__in=_LAUNCHING_KEYS) | Q(root__trigger__in=_LAUNCHING_KEYS),
        task=repair.task_id,
        business_date=repair.date,
        file=repair.file,
    )
    return same.exclude(status=Status.SKIPPED).order_by("-pk").first()


def _has_chosen_values(row: Execution) -> bool:
    """A repair is given all the values of what it repeats, so those are nobody's choice."""
    if not row.given:
        return False
    variables = row.task.parameters.filter(source=Parameter.Source.VARIABLE)
    usual = dict(variables.values_list("name", "value"))
    if first := _launched_by_itself(row):
        usual |= first.given | first.parameters
    return not row.given.items() <= usual.items()


def _launchers_of_pruned(ids: set[int], stored: Sequence[Execution]) -> Iterator[str]:
    for pk in ids - {row.pk for row in stored}:
        yield from approvers.launchers(pk)


def _with_ancestors(ids: Collection[int]) -> list[Execution]:
    rows = _stored(ids)
    return rows + _stored({pk for row in rows for pk in row.ancestor_ids} - set(ids))


def _stored(ids: Collection[int]) -> list[Execution]:
    stored = Execution.objects.light().select_related("task")
    return [row for some in bulk.batches(ids) for row in stored.filter(pk__in=some)]


def _waits_of(waiters: Sequence[Execution]) -> Iterator[_Link]:
    by_task = defaultdict(list)
    for waiter in waiters:
        by_task[waiter.task_id].append(waiter)
    for some in bulk.batches(by_task):
        waits = Wait.objects.filter(task__in=some, awaited__isnull=False)
        for task_id, awaited_id, which_date in waits.values_list("task", "awaited", "date"):
            yield from ((waiter, awaited_id, which_date) for waiter in by_task[task_id])


def _reading_waits(readers: Sequence[Execution]) -> list[_Link]:
    """An earlier step's output is read without a wait, as if by one for the same date."""
    links: list[_Link] = []
    read = _outputs_read({row.task_id for row in readers})
    dates = {(row.pk, awaited_id): which for row, awaited_id, which in _waits_of(readers)}
    for row in readers:
        producers = (producer for reader, producer in read if reader == row.task_id)
        links += [(row, pk, dates.get((row.pk, pk), Wait.Date.SAME)) for pk in producers]
    return links


def _sources(links: Iterable[_Link]) -> set[int]:
    """The ids of the executions that met these waits."""
    found: set[int] = set()
    by_date: dict[date, set[int]] = defaultdict(set)
    for waiter, awaited_id, which_date in links:
        if which_date == Wait.Date.PREVIOUS:
            earlier = Standing.objects.filter(task=awaited_id, date__lt=waiter.date)
            if day := earlier.aggregate(last=Max("date"))["last"]:
                by_date[day].add(awaited_id)
        elif beside := _steps_beside(waiter, awaited_id):
            found.update(beside)
        else:
            by_date[waiter.date].add(awaited_id)
    standings = Standing.objects.values_list("execution_id", flat=True)
    for day, task_ids in by_date.items():
        for some in bulk.batches(task_ids):
            found.update(standings.filter(date=day, task__in=some))
    return found


def _steps_beside(waiter: Execution, task_id: int) -> list[int]:
    if not waiter.root_id:
        return []
    steps = Execution.objects.without_items().filter(root=waiter.root_id, task=task_id)
    return list(steps.values_list("pk", flat=True))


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


def _last_to_place(step: Task, parent: Task) -> str:
    """Who made it a step of the parent, or has since changed a value that it inherits."""
    variables = step.parameters.filter(source=Parameter.Source.VARIABLE)
    concerns = partial(_concerning, step.name, set(variables.values_list("name", flat=True)))
    newest = Revision.objects.filter(task=parent).values_list("definition", flat=True).first()
    # If the step has been renamed since, it cannot be told from the others.
    is_named = bool(newest and concerns(newest)["links"])
    return _last_to_change(parent.pk, _WORKFLOW_KEYS, concerns if is_named else dict)


def _concerning(step: str, variables: Collection[str], parent: Definition) -> dict[str, Any]:
    links = [*(parent.get(GROUP) or {}).get("members", ())]
    links += [each["task"] for each in parent.get("dependencies") or ()]
    values = [each for each in parent.get("parameters") or () if each["name"] in variables]
    return {"links": links.count(step), "values": values}


def _last_to_change(
    task_id: int, keys: Sequence[str], part: Callable[[Definition], object] = dict
) -> str:
    """Empty if the revision that changed that part of these keys may have been pruned."""
    revisions = Revision.objects.filter(task=task_id)
    rows = revisions.values_list("number", "author", *(f"definition__{key}" for key in keys))
    newest_first = [
        (number, author, part(dict(zip(keys, values, strict=True))))
        for number, author, *values in rows
    ]
    for (number, author, after), (earlier, _author, before) in pairwise(
        [*newest_first, (0, "", None)]
    ):
        if after != before:
            return str(author) if earlier == number - 1 else ""
    return ""
