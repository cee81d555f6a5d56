"""How all tasks hang together, by links, waits and outputs, before and after some changes."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from scheduler_site.definitions.saving.change import TaskChange
from scheduler_site.definitions.task.parsed import Link, ParsedTask, ParsedWait, WaitEntry
from scheduler_site.definitions.task.stored import load_waits
from tasks import walks
from tasks.db.bulk import batches
from tasks.models import Dependency, Parameter, Task, Wait
from tasks.models.task import GROUP


@dataclass
class Node:
    """What the rules between tasks need to know of one."""

    launch: str
    is_parallel: bool
    #: Whether it ends only after its non-blocking dependencies too.
    awaits_all: bool
    start_when_ready: bool
    outputs: list[str]
    links: list[Link] = field(default_factory=list)
    waits: list[WaitEntry] = field(default_factory=list)
    #: The task and the output that each parameter reads, by the parameter's name.
    reads: dict[str, tuple[str, str]] = field(default_factory=dict)

    def children(self, kind: str) -> list[str]:
        return [link.child for link in self.links if link.kind == kind]


class Network:
    def __init__(self, nodes: dict[str, Node]) -> None:
        self.nodes = nodes

    @cached_property
    def parents(self) -> dict[str, list[str]]:
        """Only for tasks that are steps."""
        parents = defaultdict(list)
        for name, node in self.nodes.items():
            for child in dict.fromkeys(link.child for link in node.links):
                parents[child].append(name)
        return dict(parents)

    def with_ancestors(self, names: Iterable[str]) -> set[str]:
        return walks.along(names, self.parents)

    def is_live(self, wait: ParsedWait) -> bool:
        """Whether it is for a task that is not deleted."""
        return not wait.deleted_id and wait.task in self.nodes

    def task_waits(self, name: str) -> list[ParsedWait]:
        return [wait for entry in self.nodes[name].waits for wait in entry if self.is_live(wait)]

    def live_reads(self, name: str) -> dict[str, tuple[str, str]]:
        """Without those from a deleted task, whose name another may have by now."""
        node = self.nodes[name]
        if not node.reads:
            return {}
        deleted = {wait.task for entry in node.waits for wait in entry if wait.deleted_id}
        return {
            parameter: (source, output)
            for parameter, (source, output) in node.reads.items()
            if source in self.nodes and source not in deleted
        }


def concern_needs(changes: Sequence[TaskChange], keys: Collection[str]) -> list[TaskChange]:
    """Those that change one of the keys, or none if that can concern no wait and no output.

    So saving a task that has nothing to do with either does not read all the others.
    """
    touching = [each for each in changes if not each.keys.isdisjoint(keys)]
    if any(each.parsed.waits or each.parsed.output_readers for each in touching):
        return touching
    stored = [each.stored for each in touching if each.stored]
    has_steps = any(each.parsed.links for each in touching)
    if has_steps or any(each.links or each.options["outputs"] for each in stored):
        return touching if Task.objects.filter(has_needs=True).exists() else []
    awaited = (Wait.objects.filter(awaited__in=ids) for ids in batches(t.row.pk for t in stored))
    return touching if any(waits.exists() for waits in awaited) else []


def load_networks(
    changes: Sequence[TaskChange], deleted: Collection[str]
) -> tuple[Network, Network]:
    """Before and after the changes. Both have the new names, and lack the deleted tasks."""
    renamed = {
        each.stored.name: each.parsed.name
        for each in changes
        if each.stored and "name" in each.keys
    }
    before = _stored_nodes(renamed, deleted)
    after = before | {each.parsed.name: _node(each.parsed) for each in changes}
    return Network(before), Network(after)


def _node(task: ParsedTask) -> Node:
    return Node(
        task.launch,
        task.is_group and task.config.get("mode") == "parallel",
        task.options["warn_on_dependency_error"],
        task.options["start_when_ready"],
        task.options["outputs"],
        task.links,
        task.waits,
        {each.name: each.output for each in task.output_readers},
    )


def _stored_nodes(renamed: Mapping[str, str], deleted: Collection[str]) -> dict[str, Node]:
    groups = Task.objects.filter(type=GROUP).values_list("pk", "config")
    parallel = {pk for pk, config in groups if config.get("mode") == "parallel"}
    names, nodes = {}, {}
    for pk, name, launch, awaits_all, is_ready, outputs in Task.objects.order_by("pk").values_list(
        "pk", "name", "launch", "warn_on_dependency_error", "start_when_ready", "outputs"
    ):
        if name not in deleted:
            names[pk] = renamed.get(name, name)
            nodes[pk] = Node(launch, pk in parallel, awaits_all, is_ready, outputs)
    for parent, child, kind in Dependency.objects.values_list("parent", "child", "kind"):
        if parent in nodes and child in nodes:
            nodes[parent].links.append(Link(names[child], kind))
    for pk, waits in load_waits(Task.objects.filter(has_needs=True).values("pk")).items():
        if pk in nodes:
            nodes[pk].waits = [tuple(_renamed(wait, renamed) for wait in each) for each in waits]
    readers = Parameter.objects.filter(source=Parameter.Source.OUTPUT)
    for pk, parameter, value in readers.values_list("task", "name", "value"):
        source, _dot, output = value.rpartition(".")
        if pk in nodes:
            nodes[pk].reads[parameter] = (renamed.get(source, source), output)
    return {names[pk]: node for pk, node in nodes.items()}


def _renamed(wait: ParsedWait, renamed: Mapping[str, str]) -> ParsedWait:
    follows = wait.task in renamed and not wait.deleted_id
    return replace(wait, task=renamed[wait.task]) if follows else wait
