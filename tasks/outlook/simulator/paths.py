"""Says what decided the runs that the simulation did not start, so that paths lead through them.

For what has really started, the engine keeps no cause. It is worked out from the times.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, datetime

from tasks.engine.queries import rules
from tasks.models import Dependency, Wait
from tasks.outlook.prediction import Run
from tasks.outlook.simulator.play import WORKFLOW, Play
from tasks.outlook.simulator.waiting import FILE
from tasks.outlook.simulator.world import World


def link_real_runs(world: World) -> None:
    """Before the simulation, while the runs are as they really are."""
    runs = [run for each in world.runs.values() for run in each.values()]
    steps: dict[Run, list[Run]] = defaultdict(list)
    for run in runs:
        if run.parent is None:
            above = (_runs(world, pk, run.date) for pk in world.estate.parents[run.task_id])
            alike = (other for some in above for other in some if other.due_at == run.due_at)
            run.parent = next(alike, None)
        if run.parent:
            steps[run.parent].append(run)
    for parent, its_steps in steps.items():
        its_steps.sort(key=lambda step: step.finished_at or world.now)
        if parent.finished_at:
            parent.last_step = _last_before(its_steps, parent.finished_at)
        _link_steps(world, parent, its_steps)
    for run in runs:
        moment = run.started_at or run.finished_at or world.now
        other = _last_before(_awaited(world, run), moment)
        earliest = run.after and (
            run.after.started_at if run.after is run.parent else run.after.finished_at
        )
        if other and other.finished_at and other.finished_at > (earliest or run.due_at):
            run.gate, run.after = rules.Waits.name, other


def link_stuck_runs(play: Play) -> None:
    """After the simulation: what keeps each waiter from ever starting."""
    world, waiting = play.world, play.gates.waiting
    for job in world.jobs.values():
        if job.run.gate != rules.Waits.name or job.run.expected_start or job.run.finished_at:
            continue
        if not waiting.has_judged(job) or not (unmet := waiting.judgement(job).unmet):
            continue
        wait = unmet[0][0][0]
        if not wait.awaited_id:
            job.run.gate, job.run.after = FILE, None
        elif day := waiting.lookup.date_planned(job.row, wait):
            runs = list(_runs(world, wait.awaited_id, day))
            job.run.after = max(runs, key=lambda run: not run.succeeds, default=None)


def _link_steps(world: World, parent: Run, steps: list[Run]) -> None:
    """`steps` is sorted by their ends."""
    kinds = {step["task"]: step["kind"] for step in world.estate.steps[parent.task_id]}
    task = world.estate.tasks[parent.task_id]
    is_parallel = task.is_group and task.config.get("mode") == "parallel"
    before = None
    for step in steps:
        kind = kinds.get(step.task_id)
        step.gate, step.after = WORKFLOW, parent
        if kind == Dependency.Kind.NON_BLOCKING:
            continue
        is_in_order = not (is_parallel and kind == Dependency.Kind.MEMBER)
        if before and is_in_order:
            step.after = before
        before = step


def _awaited(world: World, run: Run) -> Iterator[Run]:
    for wait in (wait for entry in world.estate.entries.get(run.task_id, ()) for wait in entry):
        if wait.awaited_id in world.estate.tasks:
            is_same = wait.date == Wait.Date.SAME
            day = run.date if is_same else world.previous.planned(wait.awaited_id, run.date)
            yield from _runs(world, wait.awaited_id, day) if day else ()


def _runs(world: World, task_id: int, day: date) -> Iterable[Run]:
    return world.runs.get((task_id, day), {}).values()


def _last_before(runs: Iterable[Run], moment: datetime) -> Run | None:
    ended = (run for run in runs if run.finished_at and run.finished_at <= moment)
    return max(ended, key=lambda run: run.finished_at or moment, default=None)
