"""A job's steps as tasks: where each runs, in which order, and what follows a failure."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple, Protocol

from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.frame.imported import Imported, Job
from scheduler_site.definitions.importers.frame.unusable import Unusable
from scheduler_site.definitions.importers.rundeck import commands
from scheduler_site.definitions.importers.rundeck.arguments import read_arguments
from scheduler_site.definitions.importers.rundeck.commands import Code
from scheduler_site.definitions.importers.rundeck.context import NODE_NAME, Context
from scheduler_site.definitions.importers.rundeck.entries import Entry
from scheduler_site.definitions.importers.rundeck.nodes import (
    Nodes,
    filter_text,
    has_filter,
    read_nodes,
)
from scheduler_site.definitions.importers.rundeck.options import handed_down
from scheduler_site.definitions.importers.rundeck.timing import read_limits
from scheduler_site.definitions.parsing.shapes import Definition, quoted

_IN_ORDER = ("node-first", "step-first", "sequential")
_OWN_NODE = ("${node.name}", "name: ${node.name}", "name:${node.name}")
#: Leaves room in a step's name for what tells it from the others.
_STEM = 140
_DEEPEST_COPY = 10

#: A step with its number.
Step = tuple[int, Entry]


class Target(NamedTuple):
    """A job that a step refers to."""

    entry: Entry
    #: The task that runs its steps, which has no schedule.
    task: str
    options: dict[str, Definition]
    reports: list[Definition]
    has_retries: bool
    is_enabled: bool


class _Part(NamedTuple):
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
class Workflow:
    others: Others
    #: Gets the notes and the tasks. For a copy on other nodes, it is the job that refers to it.
    job: Job
    entry: Entry
    options: dict[str, Definition]
    nodes: Nodes
    #: The tasks of which this is a copy, or a part of one.
    copies: tuple[str, ...] = ()
    keeps_going: bool = False
    is_one_execution: bool = False

    def keys(self, name: str) -> Definition:
        """Those of the task that runs the steps. Further tasks are added to the job."""
        sequence = self.entry["sequence"]
        limits = read_limits(self.entry, self.job, is_referred_to=bool(self.copies))
        self.keeps_going = sequence["keepgoing"].is_true()
        strategy = sequence["strategy"].text or "node-first"
        if strategy not in (*_IN_ORDER, "parallel"):
            self.job.warn(
                sequence["strategy"].place,
                _("The strategy %s is left out, and all steps run in turn. Add waits.")
                % quoted(strategy),
            )
        parts = self._parts(self._enabled_steps(sequence), strategy == "node-first")
        self.is_one_execution = len(parts) == 1 and not self.nodes.are_several
        # A timeout is for all nodes together, and only a group has such a one.
        is_timed_fan_out = self.nodes.pattern and limits["timeout"] != "none"
        if len(parts) == 1 and not is_timed_fan_out and not parts[0][0][1]["jobref"]:
            keys = self._part(parts[0], name).keys
        else:
            keys = self._group(self._members(parts, name), strategy == "parallel", self.keeps_going)
        if "retries" in limits and keys.keys() & {"group", "for_each"}:
            self.job.lose(
                self.entry["retry"].place,
                _("A retry repeats only the steps or nodes that failed. Check that this is safe."),
            )
        return self._complete(keys | limits, self.options)

    def _enabled_steps(self, sequence: Entry) -> list[Step]:
        steps = []
        for number, step in enumerate(sequence["commands"].items(), 1):
            if step["enabled"].is_true(default=True):
                steps.append((number, step))
            else:
                self.job.lose(
                    step.place, _("A disabled step is left out. Add it when it is needed.")
                )
                step.accept(*step.names)
        if not steps:
            raise Unusable(sequence.place, _("It has no step. Give it one, and import again."))
        return steps

    def _parts(self, steps: list[Step], is_node_first: bool) -> list[list[Step]]:
        """The steps of each task. Those that one node finishes before the next starts share one."""
        if not (is_node_first and self.nodes.are_several):
            return [[each] for each in steps]
        parts = []
        for joins, neighbours in groupby(steps, lambda each: _is_on_the_node(each[1])):
            run = list(neighbours)
            parts += [run] if joins else [[each] for each in run]
        for (_number, step), *_rest in parts if len(parts) > 1 else ():
            is_per_node = not step["jobref"] or step["jobref"]["nodeStep"].is_true()
            if is_per_node and not _is_on_the_node(step):
                self.job.warn(
                    step.place,
                    _(
                        "All nodes finish the steps before this one first, where Rundeck took one "
                        "node through every step. Check that this is safe."
                    ),
                )
        return parts

    def _members(self, parts: list[list[Step]], name: str) -> list[str]:
        members: dict[str, None] = {}
        for steps in parts:
            first, last = steps[0][0], steps[-1][0]
            label = f"step {first}" if first == last else f"steps {first}-{last}"
            own = self._name(name, label)
            part = self._part(steps, own)
            is_shared = (
                part.same_as and part.same_as not in members and not part.keys["description"]
            )
            members[part.same_as if is_shared else self._add(own, part)] = None
        return list(members)

    def _part(self, numbered: list[Step], name: str) -> _Part:
        steps = [step for _number, step in numbered]
        handler = steps[0]["errorhandler"]
        if handler and not _can_join(steps[0], handler):
            part = _Part(self._with_handler_task(steps[0], name))
        elif steps[0]["jobref"]:
            part = self._reference(steps[0], name)
        else:
            part = self._work(steps, name, handles=True)
        part.keys["description"] = "\n".join(filter(None, (it["description"].text for it in steps)))
        return part

    def _with_handler_task(self, step: Entry, name: str) -> Definition:
        handler = step["errorhandler"]
        if handler["keepgoingOnSuccess"].is_true() or self.keeps_going:
            self.job.warn(
                handler.place,
                _("The step stays failed when its error handler succeeds. Resume the job by hand."),
            )
        if self.nodes.are_several:
            self.job.warn(
                handler.place,
                _("The error handler is not limited to the nodes that failed. Check its effect."),
            )
        members: list[str] = []
        for label, each in (("work", step), ("handler", handler)):
            own = self._name(name, label)
            part = self._reference(each, own) if each["jobref"] else self._work([each], own)
            part.keys["waits_for"] = [{"task": member, "ends": "failure"} for member in members]
            part.keys["description"] = each["description"].text
            members.append(self._add(own, part))
        return self._group(members, is_parallel=True)

    def _work(self, steps: list[Entry], name: str, handles: bool = False) -> _Part:
        context, nodes = self._context(), self.nodes
        codes = [self._code(step, context, handles) for step in steps]
        if commands.runs_locally(steps[0]):
            if nodes.pattern and not nodes.named[0][0]:
                what = _("A local command for each of several unknown nodes has no counterpart.")
                codes = [commands.stand_in(what, steps[0], context)]
            else:
                nodes = replace(
                    nodes, named=tuple((node, "") for node, _ in nodes.named), pattern=""
                )
        return self._on(nodes, commands.in_turn(codes, self.keeps_going), context, name)

    def _code(self, step: Entry, context: Context, handles: bool) -> Code:
        step.accept("nodeStep")
        code = commands.code_of(step, context)
        if handles and (handler := step["errorhandler"]):
            recovers = handler["keepgoingOnSuccess"].is_true() or self.keeps_going
            handler.accept("description", "nodeStep", "enabled")
            return commands.with_handler(code, handler, context, recovers)
        return code

    def _on(self, nodes: Nodes, code: Code, context: Context, name: str) -> _Part:
        facts = [{"name": key, "value": value} for key, value in context.facts_used.items()]
        shell = self._shell_on(nodes, context)
        if nodes.pattern:
            return _Part(code.keys | shell | {"for_each": nodes.for_each, "parameters": facts})

        def on_one(node: str, server: str) -> _Part:
            own = [{"name": NODE_NAME, "value": node}] if node and NODE_NAME in code.text else []
            return _Part(code.keys | shell | {"server": server, "parameters": facts + own})

        if not nodes.are_several:
            return on_one(*nodes.named[0])
        members = [
            self._add(self._name(name, node[:40]), on_one(node, server))
            for node, server in nodes.named
        ]
        return _Part(self._group(members, nodes.at_once > 1, nodes.keeps_going))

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

    def _reference(self, step: Entry, name: str) -> _Part:
        """A group that hands the arguments on to the job's task."""
        reference, context = step["jobref"], self._context()
        if self.nodes.are_several:
            context.given = frozenset()

        def stand_in(problem: str) -> _Part:
            step.accept("jobref")
            return self._on(self.nodes, commands.stand_in(problem, step, context), context, name)

        target = self.others.target_of(reference)
        if isinstance(target, str):
            return stand_in(target)
        if target.task in self.copies or len(self.copies) > _DEEPEST_COPY:
            return stand_in(_("Its references to jobs on other nodes go too deep."))
        if reference["nodefilters"]["dispatch"]["nodeIntersect"].is_true():
            return stand_in(_("The nodes that two jobs have in common are not known."))
        parameters, computed, problem = read_arguments(
            reference, _is_set(step, "importOptions"), target.options, context
        )
        if problem:
            return stand_in(problem)
        self._note_switches(step, target)
        member = self._task_on_its_nodes(reference, target, name)
        keys = self._group([member]) | {"parameters": list(parameters.values())}
        if not computed:
            is_plain = not parameters and not self.options.keys() & target.options.keys()
            return _Part(keys, takes_options=False, same_as=member if is_plain else "")
        code = Code(context.first_lines() + "\n".join(computed.values()))
        where = Nodes() if self.nodes.are_several else self.nodes
        values = self._name(name, "arguments")
        self._add(
            values, _Part(self._on(where, code, context, values).keys | {"outputs": list(computed)})
        )
        keys["parameters"] += [
            {"name": each, "source": "output", "value": f"{values}.{each}"} for each in computed
        ]
        handing_on = self._add(self._name(name, "job"), _Part(keys, takes_options=False))
        return _Part(self._group([values, handing_on]))

    def _note_switches(self, step: Entry, target: Target) -> None:
        if _is_set(step, "failOnDisable"):
            self.job.lose(
                step.place, _("That job is passed over while inactive. Pause it instead.")
            )
        if not target.is_enabled:
            self.job.warn(
                step.place,
                _("%s was disabled in Rundeck. Remove this step, unless it should run again.")
                % quoted(target.task),
            )
        if _is_set(step, "ignoreNotifications") and target.reports:
            self.job.lose(step.place, _("That job's reports are sent all the same. Move them."))

    def _task_on_its_nodes(self, reference: Entry, target: Target, name: str) -> str:
        """The job's own task, or a copy of it if the step overrides its nodes."""
        filters, entry = reference["nodefilters"], target.entry.apart()
        is_overridden = has_filter(filters) and filter_text(filters)
        is_on_own_node = is_overridden in _OWN_NODE
        if reference["nodeStep"].is_true() and self.nodes.are_several and not is_on_own_node:
            self.job.warn(
                reference.place,
                _("That job runs once, where Rundeck ran it for each node. Check its nodes."),
            )
        if not is_overridden:
            reference.accept("nodefilters")
            if target.has_retries:
                self.job.warn(
                    reference.place,
                    _("Rundeck did not retry %s as a step, and Dueline does. Check that it may.")
                    % quoted(target.task),
                )
            return target.task
        if is_on_own_node:
            reference.accept("nodefilters")
            nodes = self.nodes
        else:
            dispatch = filters["dispatch"] or entry["nodefilters"]["dispatch"]
            nodes = read_nodes(filters, dispatch, self.job, self.others.imported)
        self.job.remark(
            filters.place,
            _("This step has its own copy of %s, for other nodes. Edit both from now on.")
            % quoted(target.task),
        )
        own = self._name(name, "copy")
        copies = (*self.copies, target.task)
        keys = Workflow(self.others, self.job, entry, target.options, nodes, copies).keys(own)
        self.job.steps.append({"name": own, **keys, "reports": target.reports})
        return own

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

    def _context(self) -> Context:
        has_name = self.nodes.pattern or self.nodes.named[0][0]
        given = frozenset([NODE_NAME] if has_name else [])
        return Context(self.job, self.options, self._facts, given, self.is_one_execution)

    def _group(
        self, members: list[str], is_parallel: bool = False, keeps_going: bool = False
    ) -> Definition:
        group: Definition = {"mode": "parallel" if is_parallel else "sequential"}
        if keeps_going and not is_parallel:
            group["continue_on_error"] = True
        return {"group": group | {"members": members}}

    def _name(self, parent: str, label: str) -> str:
        stem = (
            f"{parent[:-1][:_STEM]} "
            if parent.endswith(")") and " (" in parent
            else f"{parent[:_STEM]} ("
        )
        return self.others.imported.names.take(f"{stem}{label})")

    def _add(self, name: str, part: _Part) -> str:
        keys, own = part.keys, self.options if part.takes_options else {}
        variables = {key: handed_down(option) for key, option in own.items()}
        # Only the job as a whole keeps its runs apart, and has a timeout.
        limits = {"overlap": "allow"} | ({} if "group" in keys else {"timeout": "none"})
        self.job.steps.append({"name": name, **self._complete(keys | limits, variables)})
        return name

    def _complete(self, keys: Definition, variables: dict[str, Definition]) -> Definition:
        keys["parameters"] = [*variables.values(), *keys.get("parameters", ())]
        self.others.count(keys, self.entry)
        return keys


def _is_set(step: Entry, switch: str) -> bool:
    """Exports have a reference's switches in it or beside it, by Rundeck's release."""
    inside, beside = step["jobref"][switch].is_true(), step[switch].is_true()
    return inside or beside


def _is_on_the_node(step: Entry) -> bool:
    handler = step["errorhandler"]
    is_elsewhere = step["jobref"] or commands.runs_locally(step)
    return not is_elsewhere and (not handler or _can_join(step, handler))


def _can_join(step: Entry, handler: Entry) -> bool:
    """Whether one script can run both."""
    is_same_host = commands.runs_locally(step) == commands.runs_locally(handler)
    return is_same_host and not step["jobref"] and not handler["jobref"]
