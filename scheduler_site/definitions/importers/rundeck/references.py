"""A step that refers to another job, which it runs as it is, or as a copy on other nodes."""

from __future__ import annotations

from collections.abc import Callable

from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.rundeck import commands
from scheduler_site.definitions.importers.rundeck.arguments import read_arguments
from scheduler_site.definitions.importers.rundeck.commands import Code
from scheduler_site.definitions.importers.rundeck.entries import Entry
from scheduler_site.definitions.importers.rundeck.nodes import (
    Nodes,
    filter_text,
    has_filter,
    read_nodes,
)
from scheduler_site.definitions.importers.rundeck.step_tasks import (
    Part,
    StepTasks,
    Target,
    group_of,
)
from scheduler_site.definitions.parsing.shapes import Definition, quoted

_OWN_NODE = ("${node.name}", "name: ${node.name}", "name:${node.name}")
_DEEPEST_COPY = 10

#: Gives the keys of a job's copy, from its tasks, the tasks of which it is a copy, and its name.
Copier = Callable[[StepTasks, tuple[str, ...], str], Definition]


class References:
    def __init__(self, tasks: StepTasks, copies: tuple[str, ...], copy: Copier) -> None:
        self._tasks, self._copies, self._copy = tasks, copies, copy
        self._job, self._nodes = tasks.job, tasks.nodes

    def part(self, step: Entry, name: str) -> Part:
        """A group that hands the arguments on to the job's task."""
        reference, context = step["jobref"], self._tasks.context()
        if self._nodes.are_several:
            context.given = frozenset()

        def stand_in(problem: str) -> Part:
            step.accept("jobref")
            return self._tasks.on(
                self._nodes, commands.stand_in(problem, step, context), context, name
            )

        target = self._tasks.others.target_of(reference)
        if isinstance(target, str):
            return stand_in(target)
        if target.task in self._copies or len(self._copies) > _DEEPEST_COPY:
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
        keys = group_of([member]) | {"parameters": list(parameters.values())}
        if not computed:
            is_plain = not parameters and not self._tasks.options.keys() & target.options.keys()
            return Part(keys, takes_options=False, same_as=member if is_plain else "")
        code = Code(context.first_lines() + "\n".join(computed.values()))
        where = Nodes() if self._nodes.are_several else self._nodes
        values = self._tasks.name(name, "arguments")
        self._tasks.add(
            values,
            Part(self._tasks.on(where, code, context, values).keys | {"outputs": list(computed)}),
        )
        keys["parameters"] += [
            {"name": each, "source": "output", "value": f"{values}.{each}"} for each in computed
        ]
        handing_on = self._tasks.add(self._tasks.name(name, "job"), Part(keys, takes_options=False))
        return Part(group_of([values, handing_on]))

    def _note_switches(self, step: Entry, target: Target) -> None:
        if _is_set(step, "failOnDisable"):
            self._job.lose(
                step.place, _("That job is passed over while inactive. Pause it instead.")
            )
        if not target.is_enabled:
            self._job.warn(
                step.place,
                _("%s was disabled in Rundeck. Remove this step, unless it should run again.")
                % quoted(target.task),
            )
        if _is_set(step, "ignoreNotifications") and target.reports:
            self._job.lose(step.place, _("That job's reports are sent all the same. Move them."))

    def _task_on_its_nodes(self, reference: Entry, target: Target, name: str) -> str:
        """The job's own task, or a copy of it if the step overrides its nodes."""
        filters, entry = reference["nodefilters"], target.entry.apart()
        is_overridden = has_filter(filters) and filter_text(filters)
        is_on_own_node = is_overridden in _OWN_NODE
        if reference["nodeStep"].is_true() and self._nodes.are_several and not is_on_own_node:
            self._job.warn(
                reference.place,
                _("That job runs once, where Rundeck ran it for each node. Check its nodes."),
            )
        if not is_overridden:
            reference.accept("nodefilters")
            if target.has_retries:
                self._job.warn(
                    reference.place,
                    _("Rundeck did not retry %s as a step, and Dueline does. Check that it may.")
                    % quoted(target.task),
                )
            return target.task
        if is_on_own_node:
            reference.accept("nodefilters")
            nodes = self._nodes
        else:
            dispatch = filters["dispatch"] or entry["nodefilters"]["dispatch"]
            nodes = read_nodes(filters, dispatch, self._job, self._tasks.others.imported)
        self._job.remark(
            filters.place,
            _("This step has its own copy of %s, for other nodes. Edit both from now on.")
            % quoted(target.task),
        )
        own = self._tasks.name(name, "copy")
        copies = (*self._copies, target.task)
        tasks = StepTasks(self._tasks.others, self._job, entry, target.options, nodes)
        keys = self._copy(tasks, copies, own)
        self._job.steps.append({"name": own, **keys, "reports": target.reports})
        return own


def _is_set(step: Entry, switch: str) -> bool:
    """Exports have a reference's switches in it or beside it, by Rundeck's release."""
    inside, beside = step["jobref"][switch].is_true(), step[switch].is_true()
    return inside or beside
