"""Resume from a step: it and all after it run again, even in a workflow that succeeded."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from tasks.db.lock import engine_transaction
from tasks.details import Detail, TaskRef, Wording
from tasks.engine.controls import launches
from tasks.engine.lifecycle import repairs, transitions, tries
from tasks.engine.lifecycle.step_tree import StepTree
from tasks.errors import Refused
from tasks.models import Execution, Task, Trigger

_NAMED = 8

# The pieces of one sentence. Each name is a piece, so that it can be hidden from its reader.
ONE_OF_STEPS = Wording("one_of_steps_to_run", gettext_noop("{path},"))
LAST_STEP = Wording("step_to_run", gettext_noop("{path} will run."))
LAST_STEPS = Wording("steps_to_run", gettext_noop("{subject} and {path} will run."))
MORE_STEPS = Wording("more_steps_to_run", gettext_noop("and {count:,} more will run."))


class Newest(NamedTuple):
    """Where a workflow stands after all that has run it again."""

    #: The latest that is stored.
    root: Execution
    #: The id of the latest of all, which may have been pruned.
    last_id: int

    @classmethod
    def of(cls, root: Execution) -> "Newest":
        chain = tries.resumptions_of(tries.latest_like(root))
        return cls([each for each in chain if not each.is_pruned][-1], chain[-1].pk)

    @property
    def is_live(self) -> bool:
        return Execution.objects.live().filter(Q(pk=self.root.pk) | Q(root=self.root)).exists()


def resume_from(
    execution: Execution,
    step: str,
    by: str,
    variables: launches.Variables = None,
    done: Mapping[int, str] | None = None,
    is_visible: Callable[[Task], bool] = lambda _task: True,
) -> Execution:
    """`step` is a task's name. Asking again gives the same new execution while that is live."""
    with engine_transaction():
        if (
            first := Execution.objects.filter(pk=execution.root_id or execution.pk).first()
        ) is None:
            raise Refused(_("Execution %d is no longer stored.") % execution.pk)
        newest, tree = Newest.of(first), StepTree(first.task)
        task, root = _step_named(step, tree, is_visible), newest.root
        if newest.is_live:
            is_same = dict(variables or {}).items() <= root.given.items()
            if root.resume_plan.get("from") == task.pk and is_same:
                return root
            raise Refused(_("Execution %d has not ended, so it cannot be resumed.") % root.pk)
        if not task.active:
            raise Refused(_("%s is inactive. Activate it first.") % task.name)
        tree.redo(task.pk)
        new = drafts_from(newest, tree, task, by, variables, launches.notes_of_done(root, by, done))
        if Execution.objects.filter(pk__in=done or (), task__in=tree.redone).exists():
            raise Refused(_("A step that is to run again cannot also be marked as done."))
        tree.outdate_records(root.date)
        transitions.enqueue(new, timezone.now())
        return new[0]


def drafts_from(
    newest: Newest,
    tree: StepTree,
    start: Task,
    by: str,
    variables: launches.Variables = None,
    done: Mapping[int, str] | None = None,
    rerun_elsewhere: Collection[int] = (),
) -> list[Execution]:
    """A Resume that runs the steps that are marked in the tree, and whatever else is undone."""
    plan = tree.plan_from(repairs.plan_for_resume(newest.root, done or {}), rerun_elsewhere)
    return launches.drafts_like(
        newest.root,
        f"resume:{newest.last_id}",
        variables,
        trigger=Trigger.RESUME,
        launched_by=by,
        resumed_from_id=newest.last_id,
        resume_plan=plan | {"from": start.pk},
        only_on=newest.root.target,
    )


def what_runs_in(resumption: Execution) -> Detail:
    """Names the steps whose own work this Resume has yet to do, if nothing fails."""
    tree = StepTree(resumption.task)
    handlers = tree.only_after_failures()
    to_do = [task for task in tree.to_do(resumption.resume_plan) if task.pk not in handlers]
    named = [TaskRef(task.pk, task.name) for task in to_do[:_NAMED]]
    if len(to_do) > _NAMED:
        rest = MORE_STEPS(count=len(to_do) - _NAMED)
        return Detail.of(*(ONE_OF_STEPS(path=[task]) for task in named), rest)
    if len(named) < 2:
        return LAST_STEP(path=named) if named else Detail()
    listed = (ONE_OF_STEPS(path=[task]) for task in named[:-2])
    return Detail.of(*listed, LAST_STEPS(subject=[named[-2]], path=[named[-1]]))


def steps_of(task: Task) -> list[Task]:
    """The tasks that a workflow can be resumed from, level by level. The first is its own."""
    return list(StepTree(task).tasks.values())


def _step_named(name: str, tree: StepTree, is_visible: Callable[[Task], bool]) -> Task:
    tasks = list(tree.tasks.values())
    if found := next((task for task in tasks if task.name == name and is_visible(task)), None):
        return found
    message = _("%(workflow)s has no step named %(name)s.")
    raise ValidationError({"from": message % {"workflow": tasks[0].name, "name": name[:200]}})
