"""A proposal is what an execution would run if it started now. It is what an approver approves.

Its fingerprint covers all that Dueline stores and that decides what runs. Every process must get
the same fingerprint, so it holds nothing from a host's files or environment.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Any

from django.db.models import TextField
from django.db.models.functions import Cast

from servers.models import Server
from tasks import access, approvers, plugins
from tasks.db import bulk
from tasks.engine import specs
from tasks.engine.days import workdays
from tasks.engine.days.inherited_calendars import calendars_of
from tasks.engine.waits.judge import Judge
from tasks.engine.waits.outputs import OutputReader
from tasks.models import Execution, Parameter, Property, SqlMaintain, Status, Task
from tasks.runtime.resolution import resolve
from tasks.runtime.spec import ClaimedAttempt, RunSpec
from tasks.used_servers import servers_used_by


@dataclass(frozen=True)
class Work:
    """What one task runs, whatever its values."""

    task: Task
    spec: RunSpec
    #: The maintain that it runs on a worker, if any, and its statements if it is SQL.
    maintain: str
    sql: str
    #: The addresses of its server, or of those that its `for_each` matches.
    servers: Sequence[str]
    #: By the name of each parameter that reads a property: the value, and whether it is secret.
    #: A secret one is left encrypted, so that the fingerprint confirms no guess of it.
    properties: Mapping[str, tuple[str, bool]]
    #: What also decides what runs and where, but is not shown to the approver.
    further_facts: Sequence[Any]

    @property
    def facts(self) -> list[Any]:
        identity = [self.task.pk, self.spec.task.revision, self.spec.run_as]
        return [*identity, self.sql, self.servers, self.properties, self.further_facts]


@dataclass(frozen=True)
class Proposal:
    #: The task's own, and then for a group that of each step.
    works: Sequence[Work]
    #: As the execution will record them, with secrets masked.
    values: Mapping[str, str]
    #: Why the values will make it fail, if they will.
    problem: str
    #: Two digests, parted by a dash: of the works, and of what is the execution's own.
    fingerprint: str

    def has_same_work_as(self, fingerprint: str) -> bool:
        """For an item, whose values come from its parent's approved ones."""
        return fingerprint.partition("-")[0] == self.fingerprint.partition("-")[0]


def proposals_of(ids: Collection[int], now: datetime) -> dict[int, Proposal]:
    """By the id of the execution. Read them under the engine's lock, or an edit may tear one."""
    stored = Execution.objects.select_related("task").defer("result", "steps")
    rows = [row for some in bulk.batches(ids) for row in stored.filter(pk__in=some)]
    if not rows:
        return {}
    _read_outputs_now(rows, now)
    steps = {
        task.pk: sorted(approvers.steps_of_group(task.pk)) if task.is_group else []
        for task in {row.task for row in rows}
    }
    works = _works({*steps, *(pk for some in steps.values() for pk in some)})
    return {
        row.pk: _proposal(row, [works[pk] for pk in (row.task_id, *steps[row.task_id])])
        for row in rows
    }


def _read_outputs_now(rows: Sequence[Execution], now: datetime) -> None:
    """An execution stores the outputs that it reads only once it is admitted."""
    unstarted = [row for row in rows if row.status == Status.QUEUED and not row.attempt]
    if readers := [row for row in unstarted if row.task.has_needs and row.item is None]:
        judgements = Judge(readers, now).judge_all()
        reader = OutputReader({row.task_id for row in readers})
        for row in readers:
            row.taken_outputs = reader.read(row, judgements[row.pk])


def _proposal(execution: Execution, works: Sequence[Work]) -> Proposal:
    attempt, spec = ClaimedAttempt.of(execution), _with_stored_properties(works[0])
    if workdays.are_counted(attempt, spec):
        spec = replace(spec, calendar=calendars_of([execution.pk]).get(execution.pk))
    values = resolve(spec, attempt, execution.due_at.astimezone(execution.task.zone))
    # A secret value is the task's, a property's, an output, or the launch's, which never changes.
    own = [execution.pk, execution.date, execution.due_at.timestamp(), attempt.file]
    own += [execution.target, values.masked, attempt.taken_outputs]
    fingerprint = f"{_digest([work.facts for work in works])}-{_digest(own)}"
    return Proposal(works, values.masked, values.missing_output or values.problem, fingerprint)


def _with_stored_properties(work: Work) -> RunSpec:
    """A variable in a worker's environment may stand for a property, and the web app lacks it."""
    parameters = []
    for each in work.spec.parameters:
        if each.name in work.properties:
            text, is_secret = work.properties[each.name]
            each = replace(
                each, type="text", text=text, is_secret_property=is_secret, refusal="", file=""
            )
        parameters.append(each)
    return replace(work.spec, parameters=parameters)


def _works(task_ids: Collection[int]) -> dict[int, Work]:
    works = {}
    for ids in bulk.batches(task_ids):
        tasks, loaded, properties = specs.tasks_by_id(ids), specs.load(ids), _properties(ids)
        names = {task.pk: _maintain_run_here(task) for task in tasks}
        maintains = SqlMaintain.objects.filter(public=True, name__in=names.values())
        by_name = {maintain.name: maintain for maintain in maintains}
        for task in tasks:
            spec, name = loaded[task.pk], names[task.pk]
            maintain, servers = by_name.get(name) or SqlMaintain(), _servers(task, spec)
            further = [maintain.transaction, *(each.address for each in servers_used_by(task))]
            works[task.pk] = Work(
                task, spec, name, maintain.sql, servers, properties[task.pk], further
            )
    return works


def _maintain_run_here(task: Task) -> str:
    """The maintain that the task runs on a worker, as opposed to in an application."""
    return "" if task.runs_on_server else plugins.maintain_named_by(task.type, task.config)


def _properties(task_ids: Collection[int]) -> dict[int, dict[str, tuple[str, bool]]]:
    readers = [
        row for row in specs.parameters_of(task_ids) if row.source == Parameter.Source.PROPERTY
    ]
    rows = Property.objects.filter(key__in={row.value for row in readers})
    columns = ("key", "secret", "file", "value", Cast("value", TextField()))
    stored = {
        key: (file or (encrypted if is_secret else value), is_secret)
        for key, is_secret, file, value, encrypted in rows.values_list(*columns)
    }
    found: dict[int, dict[str, tuple[str, bool]]] = defaultdict(dict)
    for row in readers:
        text, is_secret = stored.get(row.value, (f"${Property.variable_for(row.value)}", False))
        found[row.task_id][row.name] = (text, is_secret or row.type == Parameter.Type.SECRET)
    return found


def _servers(task: Task, spec: RunSpec) -> list[str]:
    if not (spec.task.fan_out and (pattern := spec.task.fan_out.servers)):
        own = [spec.recorded_server[1]] if spec.recorded_server else []
        return own + [each.address for each in spec.named_servers.values()]
    granted = access.granted_servers(task.project).filter(type=Server.Type.SSH, active=True)
    servers = granted.select_related("via").order_by("name")
    return [server.address for server in servers if fnmatchcase(server.name, pattern)]


def _digest(facts: Any) -> str:
    text = json.dumps(facts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:32]
