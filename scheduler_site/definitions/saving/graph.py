"""The rules that hold between tasks: unique names, manual children, no cycle, bounded launches.

`check_graph` also asks the rules on waits, pools and workers, which have files of their own.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter

from django.utils.translation import gettext as _

from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.shapes import quoted
from scheduler_site.definitions.saving.change import TaskChange
from scheduler_site.definitions.saving.pool_changes import check_uses
from scheduler_site.definitions.saving.released_workers import check_workers
from scheduler_site.definitions.saving.wait_rules import check_waits
from scheduler_site.definitions.task.lookup import LookupContext
from tasks.models import Dependency, Task
from tasks.models.dependency import MAX_DEPTH, MAX_EXECUTIONS_PER_LAUNCH


def check_graph(
    changes: Sequence[TaskChange], deleted: Collection[str], names: LookupContext
) -> None:
    """Against the database as it is now, so that in a transaction the answer holds."""
    if not changes:
        return
    problems = changes[0].place.problems
    known = len(problems)
    if relinked := [change for change in changes if _affects_others(change)]:
        _check_links(relinked, deleted, names)
    # The order of steps can be worked out only from links that are sound.
    if len(problems) == known:
        check_waits(changes, deleted, names)
    check_uses(changes, names)
    check_workers(changes)


def _check_links(changes: list[TaskChange], deleted: Collection[str], names: LookupContext) -> None:
    graph = _Graph(changes, deleted, names)
    graph.check_children_are_manual()
    try:
        children_first = list(TopologicalSorter(graph.children).static_order())
    except CycleError as error:
        # The sorter lists each task before the one that launches it.
        graph.refuse_cycle(error.args[1][:0:-1])
    else:
        graph.check_limits(children_first)


def _affects_others(change: TaskChange) -> bool:
    new, old = change.parsed, change.stored
    return not old or (new.name, new.launch, new.links) != (
        old.name,
        old.launch,
        old.links,
    )


class _Graph:
    """The tasks by name, as they will be after the changes."""

    def __init__(
        self, changes: list[TaskChange], deleted: Collection[str], names: LookupContext
    ) -> None:
        self.names = names
        self.changed = {change.parsed.name: change for change in changes}
        new_names = {each.stored.row.pk: name for name, each in self.changed.items() if each.stored}
        by_id = {}
        self.launch = {}
        for task_id, name, launch in Task.objects.values_list("pk", "name", "launch"):
            if name in self.changed and task_id not in new_names:
                self.changed[name].place.at("name").refuse(_("Another task has this name."))
            elif name not in deleted:
                by_id[task_id] = new_names.get(task_id, name)
                self.launch[by_id[task_id]] = launch
        self.children: dict[str, list[str]] = defaultdict(list)
        for parent, child in Dependency.objects.values_list("parent_id", "child_id"):
            if parent in by_id and child in by_id:
                self.children[by_id[parent]].append(by_id[child])
        for name, change in self.changed.items():
            self.launch[name] = change.parsed.launch
            self.children[name] = [link.child for link in change.parsed.links]

    def shown(self, name: str) -> str:
        return _("(a hidden task)") if name not in self.changed and self.names.hides(name) else name

    def place_of(self, parent: str, child: str) -> ErrorPath:
        change = self.changed[parent]
        key = "group" if change.parsed.is_group else "dependencies"
        return change.parsed.link_places.get(child) or change.place.at(key)

    def check_children_are_manual(self) -> None:
        told = set()
        for parent, children in self.children.items():
            for child in dict.fromkeys(children):
                if self.launch.get(child) == Task.Launch.MANUAL or child in told:
                    continue
                if child not in self.launch:
                    message = _("There is no task named %s.") % quoted(self.shown(child))
                    self.place_of(parent, child).refuse(message)
                elif parent in self.changed:
                    self.place_of(parent, child).refuse(
                        _("%s has a schedule. Only manual tasks can be dependencies or members.")
                        % quoted(self.shown(child))
                    )
                elif child in self.changed:
                    told.add(child)
                    self.changed[child].place.at("schedules").refuse(
                        _("This task is a step of %s, so it cannot have a schedule or a watch.")
                        % quoted(self.shown(parent))
                    )

    def refuse_cycle(self, cycle: list[str]) -> None:
        start = next((index for index, name in enumerate(cycle) if name in self.changed), None)
        if start is not None:
            path = [*cycle[start:], *cycle[: start + 1]]
            steps = [self.shown(name) for name in path]
            if len(steps) > MAX_DEPTH:
                steps[MAX_DEPTH - 2 : -2] = ["…"]
            self.place_of(path[0], path[1]).refuse(_("This makes a cycle: %s.") % " → ".join(steps))

    def check_limits(self, children_first: list[str]) -> None:
        depth: dict[str, int] = {}
        size: dict[str, int] = {}
        #: The nearest changed task at or below each, which is where a refusal is shown.
        cause: dict[str, str] = {}
        for name in children_first:
            children = self.children.get(name, [])
            if not all(child in size for child in children):
                continue  # A task below it has been refused.
            below = (cause[child] for child in children if cause[child])
            cause[name] = name if name in self.changed else next(below, "")
            depth[name] = 1 + max((depth[child] for child in children), default=0)
            executions = 1 + sum(size[child] for child in children)
            if cause[name] and depth[name] > MAX_DEPTH:
                self.place_of(cause[name], "").refuse(
                    _("The workflow of %(task)s would be more than %(limit)d tasks deep.")
                    % {"task": quoted(self.shown(name)), "limit": MAX_DEPTH}
                )
            elif cause[name] and executions > MAX_EXECUTIONS_PER_LAUNCH:
                self.place_of(cause[name], "").refuse(
                    _("One launch of %(task)s would make more than %(limit)s executions.")
                    % {"task": quoted(self.shown(name)), "limit": f"{MAX_EXECUTIONS_PER_LAUNCH:,}"}
                )
            else:
                size[name] = executions
