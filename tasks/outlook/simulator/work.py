"""How long an attempt is expected to take, and how it is expected to end."""

from types import SimpleNamespace
from typing import Any, NamedTuple, cast

from dueline import Context
from tasks import plugins
from tasks.engine.queries import rules
from tasks.models import Dependency, Status
from tasks.models.status import Phase
from tasks.outlook.prediction import Assumed
from tasks.outlook.simulator.world import Job, World

#: The conditions that go by the date alone, and so can be checked ahead.
_FORESEEABLE = ("day", "weekday")


class Work(NamedTuple):
    seconds: float
    #: `waiting` if the attempt only launches members or items.
    status: str
    phase: str = Phase.EXECUTE


def expected_work(world: World, job: Job, has_begun: bool = False) -> Work:
    """With `has_begun`, the attempt is really running, and so has met its conditions."""
    task, row = job.task, job.row
    if "own" in row.resume_plan:
        return Work(0, row.resume_plan["own"], Phase.SKIP)
    is_parent_of_items = bool(task.item_name) and row.item is None
    if not has_begun:
        if row.item is None and not row.is_needed and _is_unmet(world, job, task.only_if):
            return Work(0, Status.SKIPPED, Phase.ONLY_IF)
        is_checked = not (is_parent_of_items or row.is_forced)
        if is_checked and _is_unmet(world, job, task.preconditions):
            return Work(0, Status.SKIPPED, Phase.PRECONDITION)
    if task.is_group:
        fails = task.id in world.failing
        return Work(0, Status.ERROR) if fails else Work(_added(world, job), Status.WAITING)
    if is_parent_of_items:
        return Work(_added(world, job), Status.WAITING, Phase.FOR_EACH)
    return _own_work(world, job, has_begun)


def _own_work(world: World, job: Job, has_begun: bool) -> Work:
    task, row = job.task, job.row
    duration = world.estimates.duration(task.id)
    if duration.is_guess and world.is_asked_for(job.run):
        world.assume(Assumed.DURATION_GUESSED, task.id)
    seconds = duration.seconds
    if has_begun and row.attempt_started_at:
        so_far = (world.now - row.attempt_started_at).total_seconds()
        if so_far > seconds:
            seconds = so_far
            world.assume_of(job, Assumed.OVERRUNNING)
    elif not has_begun and rules.needs_ping(row):
        # An outside job is taken to have been at work since its ping was first expected.
        seconds -= (world.clock - rules.expected_since(row)).total_seconds()
        if seconds < 0:
            seconds = 0
            world.assume_of(job, Assumed.PING_NOW)
    if row.item is None:
        seconds = max(seconds + world.added_seconds.get(task.id, 0), 0)
    timeout = world.system.timeout if task.timeout is None else task.timeout
    if row.stopped_by:
        return Work(0, Status.STOPPED)
    if timeout and seconds > timeout:
        return Work(timeout, Status.TIMEOUT)
    return Work(seconds, Status.ERROR if task.id in world.failing else Status.OK)


def item_steps(world: World, job: Job) -> list[dict[str, Any]]:
    fan_out = world.estate.fan_outs.get(job.task.id)
    if not (count := len(fan_out.values) if fan_out else 0):
        count = world.estimates.item_counts.get(job.task.id, 1)
        world.assume_of(job, Assumed.ITEMS_GUESSED)
    common = {"task": job.task.id, "kind": Dependency.Kind.MEMBER.value}
    names = fan_out.values if fan_out and fan_out.values else map(str, range(count))
    return [common | {"item": name, "name": name} for name in names]


def _added(world: World, job: Job) -> float:
    """A what-if makes a group or a fan-out longer as a whole, and not each of its steps."""
    return max(world.added_seconds.get(job.task.id, 0), 0)


def _is_unmet(world: World, job: Job, conditions: list[dict[str, Any]]) -> bool:
    for name, settings in (pair for entry in conditions for pair in entry.items()):
        if name not in _FORESEEABLE:
            world.assume_of(job, Assumed.CONDITIONS_MET)
        elif plugins.conditions()[name].check(settings, _context(world, job)) is not None:
            return True
    return False


def _context(world: World, job: Job) -> Context:
    above: Job | None = job
    while above and not above.task.calendar_id:
        above = above.parent
    known = SimpleNamespace(
        business_date=job.run.date,
        due_at=job.run.due_at.astimezone(job.task.zone),
        calendar=world.estate.calendar(above.task) if above else None,
    )
    return cast(Context, known)
