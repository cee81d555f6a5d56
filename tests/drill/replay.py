"""Goes through the journal, and checks each start against the definitions. It asks no database."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime

from tests.drill.journal import NOTHING, Work
from tests.drill.workload import POOL


class Checks:
    """For each kind of violation: how often it was looked for, and where it was found."""

    def __init__(self):
        self.counts, self.found = Counter(), defaultdict(list)

    def check(self, violation, holds, subject):
        self.counts[violation] += 1
        if not holds:
            self.found[violation].append(str(subject))


@dataclass
class Run:
    work: Work
    lines: int = 0
    has_ended: bool = False
    #: The number of its last note. A command that was killed notes no end.
    last_note: int = 0


class Replay:
    def __init__(self, workload, checks):
        self._tasks, self._check = workload.tasks, checks.check
        self._earlier_steps = _earlier_steps(self._tasks)
        #: By the execution's id.
        self.runs = {}
        #: Work that has succeeded at some time.
        self.succeeded = set()
        self.requests, self.closed_nights = Counter(), set()
        self.times_pool_was_full = 0
        #: Work that counts as done now, with the execution that did it.
        self._done = {}
        self._started, self._wanted, self._approved = set(), set(), set()
        self._is_held = {}
        self._starts = []
        for number, note in enumerate(workload.journal):
            self._read(number, note)
        self._check_sharing(workload.pool_size)

    def parts(self, task, occasion):
        """All the work that a success of the task stands for."""
        definition = self._tasks[task]
        steps = [step["task"] for step in definition.get("dependencies", ())]
        steps += definition.get("group", {}).get("members", ())
        items = definition.get("for_each", {}).get("values", [NOTHING])
        own = [Work(task, occasion, item) for item in items if "command" in definition]
        return own + [part for step in steps for part in self.parts(step, occasion)]

    def is_done(self, task, occasion):
        return all(part in self._done for part in self.parts(task, occasion))

    def _read(self, number, note):
        work = note.work
        match note.word:
            case "start":
                self._check_start(note)
                self._done.pop(work, None)
                self.runs[note.execution] = Run(work, last_note=number)
                self._starts.append((number, self.runs[note.execution]))
            case "printed":
                run = self.runs[note.execution]
                run.lines, run.last_note = int(note.value), number
            case "end":
                run = self.runs[note.execution]
                run.has_ended, run.last_note = True, number
                if note.value == "0":
                    self._done[work] = note.execution
                    self.succeeded.add(work)
            case _:
                self._read_operator(note)

    def _read_operator(self, note):
        work = note.work
        match note.word:
            case "wanted":
                self._wanted.add(work)
                self._done.pop(work, None)
            case "excused":
                self._wanted.discard(work)
                self._done[work] = None
            case "held" | "released":
                self._is_held[work] = note.word == "held"
            case "approved":
                self._approved.add(note.execution)
            case "shown-done" | "shown-undone":
                holds = note.word == "shown-undone" or self.is_done(work.task, work.occasion)
                self._check("wrongly done on Day", holds, work)
            case "asked":
                self.requests[work.task] += 1
            case "closed":
                self.closed_nights.add(work)

    def _check_start(self, note):
        work, definition = note.work, self._tasks[note.work.task]
        is_first = isinstance(work.occasion, datetime) and work not in self._started
        self._check("started twice", is_first or work in self._wanted, work)
        self._started.add(work)
        self._wanted.discard(work)
        for awaited in self._earlier_steps[work.task]:
            is_done = Work(awaited, work.occasion) in self._done
            # A dependency follows its parent's own work, and not all that the parent stands for.
            is_parent = "dependencies" in self._tasks[awaited]
            holds = is_done if is_parent else self.is_done(awaited, work.occasion)
            self._check("started before its waits", holds, work)
        for wait in definition.get("waits_for", ()):
            if isinstance(wait, dict):
                self._check("started before its file", self.is_done("partner", work.occasion), work)
            else:
                self._check("started before its waits", self.is_done(wait, work.occasion), work)
        for parameter in definition.get("parameters", ()):
            source = Work(parameter["value"].partition(".")[0], work.occasion)
            self._check("started on stale input", note.value == str(self._done.get(source)), work)
        if work in self._is_held:
            self._check("started while held", not self._is_held[work], work)
        if "approval" in definition:
            self._check("started unapproved", note.execution in self._approved, work)

    def _check_sharing(self, size):
        """A run counts from its first note to its last, which lie within its real life."""
        holders, last_of_task = [], {}
        for number, run in self._starts:
            definition = self._tasks[run.work.task]
            if share := definition.get("uses", {}).get(POOL):
                holders = [(end, held) for end, held in holders if end > number]
                holders.append((run.last_note, share))
                used = sum(held for _end, held in holders)
                self._check("pool overdrawn", used <= size, run.work)
                self.times_pool_was_full += used == size
            if definition["overlap"] != "allow":
                is_alone = last_of_task.get(run.work.task, -1) < number
                self._check("ran beside itself", is_alone, run.work)
                last_of_task[run.work.task] = run.last_note


def _earlier_steps(tasks):
    """The tasks that each step follows because of its place in a workflow."""
    earlier = defaultdict(list)

    def place(name, behind):
        earlier[name] = behind
        task = tasks[name]
        group = task.get("group", {})
        members = group.get("members", [])
        for index, member in enumerate(members):
            before = members[:index] if group["mode"] == "sequential" else []
            place(member, [*behind, *task.get("waits_for", ()), *before])
        steps = [step["task"] for step in task.get("dependencies", ())]
        for index, step in enumerate(steps):
            place(step, [name, *steps[:index]])

    for name in tasks:
        if name not in earlier:
            place(name, [])
    return earlier
