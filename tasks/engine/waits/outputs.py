"""The outputs that an execution's parameters read: from an awaited task, else an earlier step."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from django.db.models import Q, QuerySet

from tasks.db.prepared import prepared
from tasks.engine.resume_plans import outputs_in
from tasks.engine.waits.judge import Judgement
from tasks.engine.waits.tasks import joined_outputs
from tasks.models import Execution, Parameter, Wait
from tasks.models.status import SUCCESSES
from tasks.task_names import ids_by_name

Outputs = dict[str, str]


class OutputReader:
    def __init__(self, task_ids: Iterable[int]) -> None:
        #: For each task, the TASK.OUTPUT of each parameter that reads one.
        self._references: dict[int, list[str]] = defaultdict(list)
        for task_id, reference in _references(set(task_ids)):
            self._references[task_id].append(reference)
        names = {each.rpartition(".")[0] for some in self._references.values() for each in some}
        self._ids = ids_by_name(names)

    def read(self, waiter: Execution, judgement: Judgement) -> Outputs | None:
        """By TASK.OUTPUT. One that is missing is left out."""
        taken = {}
        for reference in self._references[waiter.task_id]:
            task_name, _dot, name = reference.rpartition(".")
            task_id = self._ids.get(task_name)
            outputs = _outputs_of(task_id, waiter, judgement) if task_id else None
            if outputs and name in outputs:
                taken[reference] = outputs[name]
        return taken or None


def _outputs_of(task_id: int, waiter: Execution, judgement: Judgement) -> Outputs | None:
    verdicts = {
        wait.date: verdict
        for entry in judgement.entries
        for wait, verdict in entry
        if wait.awaited_id == task_id
    }
    if Wait.Date.SAME in verdicts:
        return verdicts[Wait.Date.SAME].outputs
    is_earlier_step, outputs = _of_earlier_step(task_id, waiter)
    if is_earlier_step or not verdicts:
        return outputs
    return verdicts[Wait.Date.PREVIOUS].outputs


def _of_earlier_step(task_id: int, waiter: Execution) -> tuple[bool, Outputs | None]:
    """Whether the task has come up in the waiter's workflow, and what it set there."""
    if task_id == waiter.task_id:
        return False, None
    root = Execution.objects.only("resume_plan", "origin_id", "origin_path").get(
        pk=waiter.root_id or waiter.pk
    )
    tries = [root]
    if root.origin_path:
        # A step that is run again by itself reads from its workflow, as that was last repaired.
        related = Execution.objects.filter(Q(pk=root.origin_id) | Q(origin_id=root.origin_id))
        tries += related.exclude(pk=root.pk).only("resume_plan").order_by("-pk")
    for top in tries:
        mine = Execution.objects.without_items().filter(task=task_id, pk__gte=top.pk)
        mine = mine.filter(Q(pk=top.pk) | Q(root=top)).order_by("pk")
        place = ("parent", "parent_attempt", "step")
        if rows := list(mine.values_list(*place, "own_status", "set_ok_by", "outputs")):
            latest = [row[3:] for row in rows if row[:3] == rows[-1][:3]]
            set_by = [
                outputs or {} if status in SUCCESSES or set_ok_by else {}
                for status, set_ok_by, outputs in latest
            ]
            return True, joined_outputs(set_by)
        if kept := outputs_in(top.resume_plan).get(str(task_id)):
            return True, kept
    return False, None


@prepared
def _references(task_ids: Collection[int]) -> QuerySet[Parameter, tuple[int, str]]:
    readers = Parameter.objects.filter(task__in=task_ids, source=Parameter.Source.OUTPUT)
    return readers.order_by().values_list("task", "value")
