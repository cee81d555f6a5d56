"""What must happen before what, on one date, by workflows and waits together.

A task may be a step in several workflows, and in another order in each. So the graph has events for
each place where a task occurs, and not for each task. Steps that neither wait nor are waited for,
and hold no such step, are left out: they only pass the order on.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from scheduler_site.definitions.saving.network import Network
from scheduler_site.definitions.task.parsed import ParsedWait
from tasks.models import Dependency

#: Counted once for each workflow that holds them, since the check runs under the engine's lock.
MAX_ORDERED_STEPS = 100_000

Kind = Dependency.Kind


class TooManySteps(Exception):
    pass


@dataclass(slots=True)
class Step:
    """One place where a task occurs. `start` and `end` are events."""

    task: str
    parent: "Step | None"
    start: int
    end: int = 0

    def is_below(self, task: str) -> bool:
        return self.parent is not None and (self.parent.task == task or self.parent.is_below(task))


class StepWait(NamedTuple):
    """A wait, as it stands in one workflow."""

    waiter: str
    wait: ParsedWait
    #: The task at the top of the workflow if the awaited task is in it too, else empty.
    workflow: str


class Turn(NamedTuple):
    """A task in a cycle, with its wait if that is what leads to the next."""

    task: str
    through: StepWait | None


class StepOrder:
    """The network's links must have passed `check_graph`. Raises TooManySteps."""

    def __init__(self, network: Network) -> None:
        self._network = network
        #: For each event: the events that come first, and its task.
        self._needs: list[list[int]] = []
        self._tasks: list[str] = []
        #: For each task that is awaited from outside its workflows: the first of its ends.
        self._first_ends: dict[str, int] = {}
        self._wait_edges: dict[tuple[int, int], StepWait] = {}
        self._steps: dict[str, list[Step]] = defaultdict(list)
        self._step_count = 0
        self.for_ancestor: list[StepWait] = []
        self.for_repeated_step: list[StepWait] = []

        self._waits = {
            name: [wait for wait in network.task_waits(name) if wait.is_for_same_date]
            for name, node in network.nodes.items()
            if node.waits
        }
        self._wanted = network.with_ancestors(self._concerned())
        for name in network.nodes:
            if name in self._wanted and name not in network.parents:
                workflow: dict[str, list[Step]] = defaultdict(list)
                self._add_step(name, None, [], workflow)
                self._add_waits(name, workflow)
        for name, event in self._first_ends.items():
            self._needs[event] = [step.end for step in self._steps[name]]

    def cycles(self) -> Iterator[list[Turn]]:
        """At least one, if there is any. Each task in it needs the next, and the last the first."""
        seen = set(self._in_order)
        stuck = set(range(len(self._needs))) - seen
        for event in sorted(stuck):
            path: dict[int, int] = {}
            while event not in seen:
                seen.add(event)
                path[event] = len(path)
                event = next(need for need in self._needs[event] if need in stuck)
            if event in path:
                yield self._turns([*path][path[event] :])

    def comes_after(self, task: str, source: str) -> bool:
        """Whether, in some workflow, the work of `source` is over before `task` starts."""
        bit = self._source_bits[source]
        return any(self._sources_before[step.start] & bit for step in self._steps[task])

    def _concerned(self) -> Iterator[str]:
        for name, waits in self._waits.items():
            for wait in waits:
                yield from (name, wait.task)
        for name in self._network.nodes:
            for source, _output in self._network.live_reads(name).values():
                yield from (name, source)

    def _event(self, task: str, needs: list[int]) -> int:
        self._needs.append(needs)
        self._tasks.append(task)
        return len(self._needs) - 1

    def _add_step(
        self, name: str, parent: Step | None, after: list[int], workflow: dict[str, list[Step]]
    ) -> int:
        """Add the task and its own steps. Returns the event of its end."""
        self._step_count += 1
        if self._step_count > MAX_ORDERED_STEPS:
            raise TooManySteps
        node, step = self._network.nodes[name], Step(name, parent, self._event(name, list(after)))
        workflow[name].append(step)
        self._steps[name].append(step)

        def add(kind: str, first: int, in_order: bool) -> list[int]:
            ends: list[int] = []
            for child in filter(self._wanted.__contains__, node.children(kind)):
                before = ends[-1] if in_order and ends else first
                ends.append(self._add_step(child, step, [before], workflow))
            return ends

        members = add(Kind.MEMBER, step.start, in_order=not node.is_parallel)
        own_work = self._event(name, members) if members else step.start
        blocking = add(Kind.BLOCKING, own_work, in_order=True)
        others = add(Kind.NON_BLOCKING, own_work, in_order=False)
        step.end = self._event(name, [own_work, *blocking, *(others if node.awaits_all else ())])
        return step.end

    def _add_waits(self, root: str, workflow: dict[str, list[Step]]) -> None:
        pairs = (
            (step, wait)
            for name, steps in workflow.items()
            for wait in self._waits.get(name, ())
            for step in steps
        )
        for step, wait in pairs:
            inside = workflow.get(wait.task, [])
            found = StepWait(step.task, wait, root if inside else "")
            if inside and step.is_below(wait.task):
                self.for_ancestor.append(found)
            elif len(inside) > 1:
                self.for_repeated_step.append(found)
            else:
                event = inside[0].end if inside else self._first_end(wait.task)
                self._needs[step.start].append(event)
                self._wait_edges[step.start, event] = found

    def _first_end(self, task: str) -> int:
        if task not in self._first_ends:
            self._first_ends[task] = self._event(task, [])
        return self._first_ends[task]

    @cached_property
    def _in_order(self) -> list[int]:
        """The events that can happen, each after those that it needs."""
        missing = [len(needs) for needs in self._needs]
        for event in self._first_ends.values():
            missing[event] = min(missing[event], 1)
        followers = defaultdict(list)
        for event, needs in enumerate(self._needs):
            for need in needs:
                followers[need].append(event)
        order = [event for event, count in enumerate(missing) if not count]
        for event in order:  # The list grows as events become possible.
            for follower in followers.get(event, ()):
                missing[follower] -= 1
                if missing[follower] == 0:
                    order.append(follower)
        return order

    def _turns(self, events: list[int]) -> list[Turn]:
        turns = []
        for event, need in zip(events, [*events[1:], events[0]], strict=True):
            through = self._wait_edges.get((event, need))
            if through or self._tasks[event] != self._tasks[need]:
                turns.append(Turn(self._tasks[event], through))
        return turns

    @cached_property
    def _source_bits(self) -> dict[str, int]:
        reads = (self._network.live_reads(name).values() for name in self._network.nodes)
        sources = {source for each in reads for source, _output in each}
        return {source: 1 << position for position, source in enumerate(sources)}

    @cached_property
    def _sources_before(self) -> list[int]:
        """For each event, a bit for each source whose work comes before it in its workflow."""
        # A source is no group, so its own work is over for whatever follows its start.
        own = {
            step.start: bit for name, bit in self._source_bits.items() for step in self._steps[name]
        }
        outside, before = set(self._first_ends.values()), [0] * len(self._needs)
        for event in self._in_order:
            for need in () if event in outside else self._needs[event]:
                before[event] |= before[need] | own.get(need, 0)
        return before
