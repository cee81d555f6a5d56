import pytest

from tasks.engine import controls, specs
from tasks.engine.controls import preparation
from tasks.models import Execution
from tasks.runtime.runner import Run
from tests.support.factories import make_task


@pytest.fixture
def attempt(engine):
    """Perform a new task's first attempt, and give its result and output without storing them.

    `claimed` has columns that the lifecycle would have set before the claim.
    """

    def attempt(command="true", *, claimed=None, task=None, **fields):
        task = task or make_task(f"task-{Execution.objects.count()}", command, **fields)
        row = controls.launch(make_task(f"stand-in-{Execution.objects.count()}"), "operator")
        (execution,) = engine.claim()
        # Launched as a plain task, so that no gate holds back what the test has set up by hand.
        for name, value in {"task_id": task.pk, **(claimed or {})}.items():
            setattr(execution, name, value)
            Execution.objects.filter(pk=row.pk).update(**{name: value})
        ((values, spec),) = preparation.prepare([execution], specs.load([task.pk]))
        run = Run(values, spec, engine.worker.pk, lambda: True)
        with engine.keeper.guard(f"attempt-{row.pk}", False) as guard:
            return run.perform(guard), run.capture.text()

    return attempt
