"""The generated tasks. They are plain values, which `definition` words for `save_task`."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

from hypothesis import strategies as st

SERVER = "db1"
#: A task's steps come later in this list than the task itself, so there are no cycles.
NAMES = (
    "feed",
    "rates",
    "post",
    "report",
    "nightly",
    "poll",
    "batch",
    "extract",
    "load",
    "publish",
)
#: These are due once a date, and wait for each other. The first has an output that the rest read.
DAILY = NAMES[:4]
SOURCE = DAILY[0]
#: These are due every few minutes, in the first minutes of each date.
SCHEDULED = ("nightly", "poll")
BUSY_MINUTES = 10
STEPS = NAMES[6:]
GROUPS = ("nightly", "batch")
RETRY_SECONDS = 30
POOL, POOL_SIZE = "db", 3
APPROVERS = "treasury"
FIRST_DATE, LAST_DATE, DAY = date(2027, 1, 4), date(2027, 1, 7), timedelta(days=1)


def due_time(name, day):
    """Of a daily task. Some are due before what they wait for."""
    return datetime.combine(day, time(0, 1 + DAILY.index(name) % 2), UTC)


class Wait(NamedTuple):
    task: str
    date: str
    ends: str


@dataclass(frozen=True)
class TaskModel:
    name: str
    #: Pairs of a task's name and "member", "blocking" or "non_blocking".
    steps: tuple = ()
    mode: str = "sequential"
    continue_on_error: bool = False
    every_minutes: int = 0
    missed: str = "skip"
    on_server: bool = False
    overlap: str = "skip"
    locks: tuple = ()
    priority: str = "normal"
    retries: int = 0
    retry_delay: int = 0
    repeatable: bool = False
    timeout: int = 3600
    keep: int = 1
    dependencies_on_warning: bool = False
    dependencies_on_error: bool = False
    warn_on_dependency_error: bool = True
    active: bool = True
    #: Each entry holds the waits of which one must be met.
    waits: tuple = ()
    share: int | str = 0
    needs_approval: bool = False

    def with_active(self, active):
        return replace(self, active=active)

    @property
    def pool_share(self):
        return POOL_SIZE if self.share == "all" else self.share

    @property
    def is_group(self):
        return self.name in GROUPS

    def steps_of_kind(self, kind):
        return [name for name, its_kind in self.steps if its_kind == kind]

    def definition(self):
        definition = {key: getattr(self, key) for key in ("name", "active", *_PLAIN_OPTIONS)}
        definition["locks"] = list(self.locks)
        definition["dependencies"] = [
            {"task": name, "blocking": kind == "blocking"}
            for name, kind in self.steps
            if kind != "member"
        ]
        if self.is_group:
            definition["group"] = {"mode": self.mode, "members": self.steps_of_kind("member")}
            if self.mode == "sequential":
                definition["group"]["continue_on_error"] = self.continue_on_error
        else:
            definition |= {"command": "true"} | ({"server": SERVER} if self.on_server else {})
        if self.every_minutes:
            definition["schedules"] = [
                {"cron": f"0-{BUSY_MINUTES - 1}/{self.every_minutes} 0 * * *"}
            ]
            definition["missed"] = self.missed
        if self.name in DAILY:
            definition |= self._daily_keys()
        if self.share:
            definition["uses"] = {POOL: self.share}
        if self.needs_approval:
            definition["approval"] = {"by": [APPROVERS]}
        return definition

    def _daily_keys(self):
        entries = [[wait._asdict() for wait in entry] for entry in self.waits]
        keys = {
            "schedules": [{"times": [f"{due_time(self.name, FIRST_DATE):%H:%M}"]}],
            "waits_for": [{"any": entry} if entry[1:] else entry[0] for entry in entries],
            "outputs": ["run"] if self.name == SOURCE else [],
        }
        if self.reads_the_output:
            keys["parameters"] = [{"name": "run", "source": "output", "value": f"{SOURCE}.run"}]
        return keys

    @property
    def reads_the_output(self):
        of_the_source = [entry for entry in self.waits if SOURCE in (wait.task for wait in entry)]
        return of_the_source == [(Wait(SOURCE, "same", "success"),)]


def _one_of(*values):
    """A failure is shrunk towards the first value. A value that is repeated comes more often."""
    return st.sampled_from(values)


#: Options that have the same name and value in a definition.
_PLAIN_OPTIONS = {
    "overlap": _one_of("skip", "queue", "allow"),
    "priority": _one_of("normal", "high", "low"),
    "retries": _one_of(0, 1, 2),
    "retry_delay": _one_of(0, 0, RETRY_SECONDS),
    "repeatable": st.booleans(),
    "timeout": _one_of(3600, 120),
    "keep": _one_of(1, 1, 3),
    "dependencies_on_warning": st.booleans(),
    "dependencies_on_error": _one_of(False, False, True),
    "warn_on_dependency_error": _one_of(True, True, True, False),
}


def options_of(name):
    """The strategy of each option that an edit of this task may change."""
    options = _PLAIN_OPTIONS | {
        "locks": _one_of((), (), ("disk",), ("disk",), ("tape",), ("disk", "tape")),
        "steps": _steps(name),
    }
    if name in GROUPS:
        options["mode"] = _one_of("sequential", "sequential", "parallel")
        options["continue_on_error"] = _one_of(False, False, True)
    else:
        options["on_server"] = st.booleans()
    if name in SCHEDULED:
        options["every_minutes"] = _one_of(2, 1, 5)
        options["missed"] = _one_of("skip", "latest", "all")
    return options


def _fixed_options(name):
    options = {}
    if name not in (*GROUPS, *SCHEDULED):
        options["needs_approval"] = _one_of(False, False, False, False, True)
    # No step has a share, since it may use what its ancestors hold.
    if name not in STEPS:
        options["share"] = _one_of(0, 0, 1, 1, 2, "all")
    if name in DAILY:
        options["waits"] = _waits(name)
    return options


def _waits(name):
    """A task waits for earlier ones on the same date, or for any on the previous date."""
    index = DAILY.index(name)
    waits = [
        Wait(earlier, "same", ends)
        for earlier in DAILY[:index]
        for ends in ("success",) * 4 + ("any", "failure")
    ] + [Wait(other, "previous", "success") for other in DAILY[index:][:2]]
    chosen = st.lists(
        _one_of(*waits), min_size=min(index, 1), max_size=3, unique_by=lambda w: w.task
    )

    def entries(some, size):
        return tuple(tuple(some[start : start + size]) for start in range(0, len(some), size))

    return st.builds(entries, chosen, _one_of(1, 1, 2))


@st.composite
def _steps(draw, name):
    """Each task at most once, so that a step is known by its name."""
    below = [each for each in NAMES[NAMES.index(name) + 1 :] if each in STEPS]
    order = draw(st.permutations(below))
    members = order[: draw(_one_of(2, 3, 1))] if name in GROUPS else []
    dependencies = order[len(members) :][: draw(_one_of(0, 1, 2 if name in SCHEDULED else 0))]
    return (
        *((each, "member") for each in members),
        *((each, draw(_one_of("blocking", "non_blocking"))) for each in dependencies),
    )


estates = st.tuples(
    *(
        st.builds(TaskModel, name=st.just(name), **options_of(name), **_fixed_options(name))
        for name in NAMES
    )
)


def in_saving_order(tasks):
    """A task can only be saved after its steps, and after what it waits for."""
    yield from (replace(task, waits=()) for task in reversed(tasks))
    yield from (task for task in tasks if task.waits)


def paths_from(step, name, tasks, path=(), is_reached=False):
    """The paths in the workflow `name` that a Resume from `step` may run again."""
    task, is_reached = tasks[name], is_reached or name == step
    found = {path} if is_reached else set()
    for kind in ("member", "blocking", "non_blocking"):
        for each in task.steps_of_kind(kind):
            is_beside = kind == "member" and task.mode == "parallel"
            is_after = is_reached if is_beside else bool(found)
            found |= paths_from(step, each, tasks, (*path, (each, kind == "member")), is_after)
    return found
