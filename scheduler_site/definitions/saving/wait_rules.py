"""The rules on waits and outputs that hold between tasks, whichever of them is edited.

Deleting a task is never refused, and can leave a rule broken. So only a breach that the changes
themselves bring is refused, and the tasks around an old one can still be edited.
"""

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from django.utils.translation import gettext as _

from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.shapes import quoted
from scheduler_site.definitions.saving.change import TaskChange
from scheduler_site.definitions.saving.network import Network, concern_needs, load_networks
from scheduler_site.definitions.saving.step_order import (
    MAX_ORDERED_STEPS,
    StepOrder,
    StepWait,
    TooManySteps,
    Turn,
)
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.parsed import Link, ParsedWait
from tasks.models import Task
from tasks.models.dependency import MAX_DEPTH

#: A change under none of these keys can break no rule.
_KEYS = (
    *("name", "waits_for", "start_when_ready", "outputs", "parameters", "watch"),
    *("group", "dependencies", "warn_on_dependency_error"),
)


class Reader(NamedTuple):
    parameter: str


#: A part of a task's definition: a key, a wait, a link or a parameter.
Part = str | ParsedWait | Link | Reader


class Breach(NamedTuple):
    #: Equal for the same breach before and after the changes.
    key: Hashable
    message: str
    #: The tasks that could mend it, and where. The first that is being changed is refused.
    parts: list[tuple[str, Part]]


def check_waits(
    changes: Sequence[TaskChange], deleted: Collection[str], names: LookupContext
) -> None:
    """Against the database as it is now, so that in a transaction the answer holds."""
    changed = {each.parsed.name: each for each in concern_needs(changes, _KEYS)}
    if not changed:
        return
    before, after = load_networks(changes, deleted)
    _refuse_vanished_sources(changed.values(), {*after.nodes, *deleted})
    try:
        breaches = {each.key: each for each in _Rules(after, changed, names).breaches()}
        old = {each.key for each in _Rules(before, changed, names).breaches()} if breaches else ()
    except TooManySteps:
        next(iter(changed.values())).place.refuse(
            _("Over all workflows, more than %s steps would wait or be waited for.")
            % f"{MAX_ORDERED_STEPS:,}"
        )
        return
    for key, breach in breaches.items():
        if key not in old:
            _place_of(breach, changed, before, after).refuse(breach.message)


def _refuse_vanished_sources(changes: Iterable[TaskChange], known: Collection[str]) -> None:
    """A task may have been renamed or deleted since a new reader of its output was checked."""
    for change in changes:
        read = {each.value for each in change.stored.output_readers} if change.stored else ()
        for parameter in change.parsed.output_readers:
            if parameter.value not in read and parameter.output[0] not in known:
                text = _("There is no task named %s.") % quoted(parameter.output[0])
                place_in(change, Reader(parameter.name)).refuse(text)


def place_in(change: TaskChange, part: Part) -> ErrorPath:
    parsed, place = change.parsed, change.place
    if isinstance(part, ParsedWait):
        return parsed.wait_places.get(part) or place.at("waits_for")
    if isinstance(part, Reader):
        position = [each.name for each in parsed.parameters].index(part.parameter)
        return place.at("parameters", position, "value")
    if isinstance(part, Link):
        key = "group" if parsed.is_group else "dependencies"
        return parsed.link_places.get(part.child) or place.at(key)
    return place.at(part)


def _place_of(breach: Breach, changed: dict[str, TaskChange], *networks: Network) -> ErrorPath:
    for name, part in breach.parts:
        if name in changed:
            return place_in(changed[name], part)
    # Otherwise a workflow around them has changed.
    tasks = [name for name, _part in breach.parts]
    around = set().union(*(network.with_ancestors(tasks) for network in networks))
    change = next((each for name, each in changed.items() if name in around), None)
    if change is None:
        return next(iter(changed.values())).place
    return place_in(change, Link(tasks[0], ""))


class _Rules:
    def __init__(self, network: Network, changed: Collection[str], names: LookupContext) -> None:
        self.network, self.changed, self.names = network, changed, names

    def breaches(self) -> Iterator[Breach]:
        for name, node in self.network.nodes.items():
            if node.start_when_ready:
                yield from self._as_a_step(name)
            yield from self._counts(name)
        order = StepOrder(self.network)
        yield from map(self._for_ancestor, order.for_ancestor)
        yield from map(self._for_repeated_step, order.for_repeated_step)
        cycles = [self._cycle(turns) for turns in order.cycles()]
        yield from cycles
        for name in self.network.nodes:
            # Nothing in or after a cycle has an order.
            yield from self._reads(name, None if cycles else order)

    def _hides(self, name: str) -> bool:
        return name not in self.changed and self.names.hides(name)

    def _shown(self, name: str) -> str:
        return _("(a hidden task)") if self._hides(name) else quoted(name)

    def _words(self, **tasks: str) -> dict[str, str]:
        return {key: self._shown(name) for key, name in tasks.items()}

    def _as_a_step(self, name: str) -> Iterator[Breach]:
        for parent in self.network.parents.get(name, ()):
            text = _("%(task)s starts when it is ready, so it cannot be a step of %(parent)s.")
            parts: list[tuple[str, Part]] = [(parent, Link(name, "")), (name, "start_when_ready")]
            yield Breach(
                ("step", name, parent), text % self._words(task=name, parent=parent), parts
            )

    def _counts(self, name: str) -> Iterator[Breach]:
        for wait in self.network.task_waits(name):
            if wait.count > 1 and self.network.nodes[wait.task].launch != Task.Launch.FILE:
                text = _("%(waiter)s has a “count” of the files of %(task)s, which needs a watch.")
                yield Breach(
                    ("count", name, wait),
                    text % self._words(waiter=name, task=wait.task),
                    [(name, wait), (wait.task, "watch")],
                )

    def _for_ancestor(self, found: StepWait) -> Breach:
        text = _("%(waiter)s is a step of %(task)s, and so cannot wait for it to end.")
        return self._in_workflow(found, text)

    def _for_repeated_step(self, found: StepWait) -> Breach:
        text = _(
            "%(waiter)s waits for %(task)s, which occurs more than once in the workflow of "
            "%(workflow)s, so it is not clear which is meant."
        )
        return self._in_workflow(found, text)

    def _in_workflow(self, found: StepWait, text: str) -> Breach:
        words = self._words(waiter=found.waiter, task=found.wait.task, workflow=found.workflow)
        return Breach(found, text % words, [(found.waiter, found.wait)])

    def _cycle(self, turns: list[Turn]) -> Breach:
        # Tell it from a wait, and best from one that is being saved.
        start = max(
            range(len(turns)),
            key=lambda index: (bool(turns[index].through), turns[index].task in self.changed),
        )
        turns = [*turns[start:], *turns[:start]]
        path = [turn.task for turn in (*turns, turns[0])]
        path = [_("(a hidden task)") if self._hides(name) else name for name in path]
        if len(path) > MAX_DEPTH:
            path[MAX_DEPTH - 2 : -2] = ["…"]
        message = _("This makes a cycle: %s.") % " → ".join(path)
        waits = [turn.through for turn in turns if turn.through]
        if len(waits) == 1 < len(turns) and waits[0].workflow:
            text = _("In the workflow of %(workflow)s, %(task)s cannot end before %(waiter)s runs.")
            waiter, wait, workflow = waits[0]
            message += " " + text % self._words(waiter=waiter, task=wait.task, workflow=workflow)
        elif len(waits) < len(turns):
            message += " " + _("Each waits for the next, or needs it by the order of a workflow.")
        key = frozenset((each.waiter, each.wait) for each in waits)
        return Breach(key, message, [(each.waiter, each.wait) for each in waits])

    def _reads(self, name: str, order: StepOrder | None) -> Iterator[Breach]:
        reads = self.network.live_reads(name)
        awaited = {wait.task for wait in self.network.task_waits(name)} if reads else set()
        for parameter, (source, output) in reads.items():
            parts: list[tuple[str, Part]] = [(name, Reader(parameter))]
            if output not in self.network.nodes[source].outputs:
                text = _("%(reader)s reads %(output)s, which is not in the “outputs” of %(task)s.")
                parts.append((source, "outputs"))
            elif order and source not in awaited and not order.comes_after(name, source):
                text = _(
                    "%(reader)s reads %(output)s of %(task)s, so it must wait for that task, "
                    "or come after it in a workflow."
                )
            else:
                continue
            shown = _("an output") if self._hides(source) else quoted(output)
            message = text % (self._words(reader=name, task=source) | {"output": shown})
            yield Breach((text, name, parameter, source, output), message, parts)
