"""Makes the tasks that a job's steps become: names them, and puts each on its nodes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.frame.imported import Imported, Job
from scheduler_site.definitions.importers.rundeck.commands import Code
from scheduler_site.definitions.importers.rundeck.context import NODE_NAME, Context
from scheduler_site.definitions.importers.rundeck.entries import Entry
from scheduler_site.definitions.importers.rundeck.nodes import (
    Nodes,
)
from scheduler_site.definitions.importers.rundeck.options import handed_down
from scheduler_site.definitions.parsing.shapes import Definition

#: Leaves room in a step's name for what tells it from the others.
_STEM = 140


class Target(NamedTuple):
    """A job that a step refers to."""

    entry: Entry
    #: The task that runs its steps, which has no schedule.
    task: str
    options: dict[str, Definition]
    reports: list[Definition]
    has_retries: bool
    is_enabled: bool


class Part(NamedTuple):
    keys: Definition
    #: Whether it takes the job's options. A group that hands arguments on takes only those.
    takes_options: bool = True
    #: The task of another job, if that can stand in this part's place.
    same_as: str = ""


class Others(Protocol):
    imported: Imported

    def target_of(self, reference: Entry) -> Target | str:
        """Or why there is none."""

    def count(self, task: Definition, entry: Entry) -> None:
        """Refuse the import once its tasks are more than a definition file may hold."""


@dataclass
class StepTasks:
    others: Others
    #: Gets the notes and the tasks. For a copy on other nodes, it is the job that refers to it.
    job: Job
    entry: Entry
    options: dict[str, Definition]
    nodes: Nodes
    is_one_execution: bool = False

    def on(self, nodes: Nodes, code: Code, context: Context, name: str) -> Part:
        facts = [{"name": key, "value": value} for key, value in context.facts_used.items()]
        shell = self._shell_on(nodes, context)
        if nodes.pattern:
            return Part(code.keys | shell | {"for_each": nodes.for_each, "parameters": facts})

        def on_one(node: str, server: str) -> Part:
            own = [{"name": NODE_NAME, "value": node}] if node and NODE_NAME in code.text else []
            return Part(code.keys | shell | {"server": server, "parameters": facts + own})

        if not nodes.are_several:
            return on_one(*nodes.named[0])
        members = [
            self.add(self.name(name, node[:40]), on_one(node, server))
            for node, server in nodes.named
        ]
        return Part(group_of(members, nodes.at_once > 1, nodes.keeps_going))

    def _shell_on(self, nodes: Nodes, context: Context) -> Definition:
        """On a node, Rundeck leaves a command to the login's own shell."""
        is_remote = nodes.pattern or any(server for _node, server in nodes.named)
        if not (is_remote and context.uses_of_bash):
            return {}
        self.job.remark(
            context.uses_of_bash[0],
            _("This seems to be for bash, so bash runs it. If the node has none, remove “shell”."),
        )
        return {"shell": "bash"}

    @cached_property
    def _facts(self) -> dict[str, str]:
        return {
            f"RD_JOB_{key.upper()}": self.entry[source].text
            for key, source in [
                ("name", "name"),
                ("group", "group"),
                ("id", "uuid"),
                ("project",) * 2,
            ]
            if self.entry[source] or key == "group"
        }

    def context(self) -> Context:
        has_name = self.nodes.pattern or self.nodes.named[0][0]
        given = frozenset([NODE_NAME] if has_name else [])
        return Context(self.job, self.options, self._facts, given, self.is_one_execution)

    def name(self, parent: str, label: str) -> str:
        stem = (
            f"{parent[:-1][:_STEM]} "
            if parent.endswith(")") and " (" in parent
            else f"{parent[:_STEM]} ("
        )
        return self.others.imported.names.take(f"{stem}{label})")

    def add(self, name: str, part: Part) -> str:
        keys, own = part.keys, self.options if part.takes_options else {}
        variables = {key: handed_down(option) for key, option in own.items()}
        # Only the job as a whole keeps its runs apart, and has a timeout.
        limits = {"overlap": "allow"} | ({} if "group" in keys else {"timeout": "none"})
        self.job.steps.append({"name": name, **self.complete(keys | limits, variables)})
        return name

    def complete(self, keys: Definition, variables: dict[str, Definition]) -> Definition:
        keys["parameters"] = [*variables.values(), *keys.get("parameters", ())]
        self.others.count(keys, self.entry)
        return keys


def group_of(
    members: list[str], is_parallel: bool = False, keeps_going: bool = False
) -> Definition:
    group: Definition = {"mode": "parallel" if is_parallel else "sequential"}
    if keeps_going and not is_parallel:
        group["continue_on_error"] = True
    return {"group": group | {"members": members}}
