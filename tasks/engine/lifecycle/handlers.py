"""A handler runs once for each failure: when a step is tried again, its handlers stand by again."""

from collections.abc import Iterable

from tasks.engine.lifecycle.resumption import plan_after
from tasks.engine.lifecycle.step_tree import StepTree
from tasks.engine.resume_plans import ResumePlan
from tasks.models import Execution, Task, Wait


def plan_for_next_try(
    execution: Execution, family: Iterable[Execution] | None = None
) -> ResumePlan:
    plan = with_handlers_to_do(execution.task, plan_after(execution, family=family))
    # A Resume from a step that is retried is still that Resume.
    return plan | {
        name: execution.resume_plan[name] for name in execution.resume_plan.keys() & {"from"}
    }


def with_handlers_to_do(workflow: Task, plan: ResumePlan) -> ResumePlan:
    """The plan, less the work of the handlers of those steps that it leaves to be done."""
    if not plan.get("steps") or not Wait.objects.filter(ends=Wait.Ends.FAILURE).exists():
        return plan
    tree = StepTree(workflow)
    tree.redo_handlers_of({task.pk for task in tree.to_do(plan)})
    return tree.plan_from(plan)
