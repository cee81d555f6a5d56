"""A job's steps as a workflow: in which order they run, and what follows a failure."""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby

from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.frame.unusable import Unusable
from scheduler_site.definitions.importers.rundeck import commands
from scheduler_site.definitions.importers.rundeck.commands import Code
from scheduler_site.definitions.importers.rundeck.context import Context
from scheduler_site.definitions.importers.rundeck.entries import Entry
from scheduler_site.definitions.importers.rundeck.references import References
from scheduler_site.definitions.importers.rundeck.step_tasks import Part, StepTasks, group_of
from scheduler_site.definitions.importers.rundeck.timing import read_limits
from scheduler_site.definitions.parsing.shapes import Definition, quoted

_IN_ORDER = ("node-first", "step-first", "sequential")

#: A step with its number.
Step = tuple[int, Entry]


def task_keys(tasks: StepTasks, copies: tuple[str, ...], name: str) -> Definition:
    """The keys of the task that runs the steps. Further tasks are added to the job.

    `copies` names the tasks of which this one is a copy, or a part of one.
    """
    return _Workflow(tasks, copies).keys(name)


class _Workflow:
    def __init__(self, tasks: StepTasks, copies: tuple[str, ...]) -> None:
        self._tasks, self._job, self._entry = tasks, tasks.job, tasks.entry
        self._nodes, self._is_copy = tasks.nodes, bool(copies)
        self._references = References(tasks, copies, task_keys)
        self._keeps_going = False

    def keys(self, name: str) -> Definition:
        sequence = self._entry["sequence"]
        limits = read_limits(self._entry, self._job, is_referred_to=self._is_copy)
        self._keeps_going = sequence["keepgoing"].is_true()
        strategy = sequence["strategy"].text or "node-first"
        if strategy not in (*_IN_ORDER, "parallel"):
            self._job.warn(
                sequence["strategy"].place,
                _("The strategy %s is left out, and all steps run in turn. Add waits.")
                % quoted(strategy),
            )
        parts = self._parts(self._enabled_steps(sequence), strategy == "node-first")
        self._tasks.is_one_execution = len(parts) == 1 and not self._nodes.are_several
        # A timeout is for all nodes together, and only a group has such a one.
        is_timed_fan_out = self._nodes.pattern and limits["timeout"] != "none"
        if len(parts) == 1 and not is_timed_fan_out and not parts[0][0][1]["jobref"]:
            keys = self._part(parts[0], name).keys
        else:
            keys = group_of(self._members(parts, name), strategy == "parallel", self._keeps_going)
        if "retries" in limits and keys.keys() & {"group", "for_each"}:
            self._job.lose(
                self._entry["retry"].place,
                _("A retry repeats only the steps or nodes that failed. Check that this is safe."),
            )
        return self._tasks.complete(keys | limits, self._tasks.options)

    def _enabled_steps(self, sequence: Entry) -> list[Step]:
        steps = []
        for number, step in enumerate(sequence["commands"].items(), 1):
            if step["enabled"].is_true(default=True):
                steps.append((number, step))
            else:
                self._job.lose(
                    step.place, _("A disabled step is left out. Add it when it is needed.")
                )
                step.accept(*step.names)
        if not steps:
            raise Unusable(sequence.place, _("It has no step. Give it one, and import again."))
        return steps

    def _parts(self, steps: list[Step], is_node_first: bool) -> list[list[Step]]:
        """The steps of each task. Those that one node finishes before the next starts share one."""
        if not (is_node_first and self._nodes.are_several):
            return [[each] for each in steps]
        parts = []
        for joins, neighbours in groupby(steps, lambda each: _is_on_the_node(each[1])):
            run = list(neighbours)
            parts += [run] if joins else [[each] for each in run]
        for (_number, step), *_rest in parts if len(parts) > 1 else ():
            is_per_node = not step["jobref"] or step["jobref"]["nodeStep"].is_true()
            if is_per_node and not _is_on_the_node(step):
                self._job.warn(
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
            own = self._tasks.name(name, label)
            part = self._part(steps, own)
            is_shared = (
                part.same_as and part.same_as not in members and not part.keys["description"]
            )
            members[part.same_as if is_shared else self._tasks.add(own, part)] = None
        return list(members)

    def _part(self, numbered: list[Step], name: str) -> Part:
        steps = [step for _number, step in numbered]
        handler = steps[0]["errorhandler"]
        if handler and not _can_join(steps[0], handler):
            part = Part(self._with_handler_task(steps[0], name))
        elif steps[0]["jobref"]:
            part = self._references.part(steps[0], name)
        else:
            part = self._work(steps, name, handles=True)
        part.keys["description"] = "\n".join(filter(None, (it["description"].text for it in steps)))
        return part

    def _with_handler_task(self, step: Entry, name: str) -> Definition:
        handler = step["errorhandler"]
        if handler["keepgoingOnSuccess"].is_true() or self._keeps_going:
            self._job.warn(
                handler.place,
                _("The step stays failed when its error handler succeeds. Resume the job by hand."),
            )
        if self._nodes.are_several:
            self._job.warn(
                handler.place,
                _("The error handler is not limited to the nodes that failed. Check its effect."),
            )
        members: list[str] = []
        for label, each in (("work", step), ("handler", handler)):
            own = self._tasks.name(name, label)
            part = self._references.part(each, own) if each["jobref"] else self._work([each], own)
            part.keys["waits_for"] = [{"task": member, "ends": "failure"} for member in members]
            part.keys["description"] = each["description"].text
            members.append(self._tasks.add(own, part))
        return group_of(members, is_parallel=True)

    def _work(self, steps: list[Entry], name: str, handles: bool = False) -> Part:
        context, nodes = self._tasks.context(), self._nodes
        codes = [self._code(step, context, handles) for step in steps]
        if commands.runs_locally(steps[0]):
            if nodes.pattern and not nodes.named[0][0]:
                what = _("A local command for each of several unknown nodes has no counterpart.")
                codes = [commands.stand_in(what, steps[0], context)]
            else:
                nodes = replace(
                    nodes, named=tuple((node, "") for node, _ in nodes.named), pattern=""
                )
        return self._tasks.on(nodes, commands.in_turn(codes, self._keeps_going), context, name)

    def _code(self, step: Entry, context: Context, handles: bool) -> Code:
        step.accept("nodeStep")
        code = commands.code_of(step, context)
        if handles and (handler := step["errorhandler"]):
            recovers = handler["keepgoingOnSuccess"].is_true() or self._keeps_going
            handler.accept("description", "nodeStep", "enabled")
            return commands.with_handler(code, handler, context, recovers)
        return code


def _is_on_the_node(step: Entry) -> bool:
    handler = step["errorhandler"]
    is_elsewhere = step["jobref"] or commands.runs_locally(step)
    return not is_elsewhere and (not handler or _can_join(step, handler))


def _can_join(step: Entry, handler: Entry) -> bool:
    """Whether one script can run both."""
    is_same_host = commands.runs_locally(step) == commands.runs_locally(handler)
    return is_same_host and not step["jobref"] and not handler["jobref"]
