"""Reads tasks as the plain values that the runtime runs, for many tasks at once."""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from django.conf import settings
from django.db.models import QuerySet

from dueline import Failure
from servers.models import Server
from tasks import access, plugins, signals
from tasks.actions.command import process_setting
from tasks.actions.maintains.datasources import SERVER_SETTING
from tasks.db.prepared import prepared
from tasks.models import FanOut, Parameter, Project, Property, SystemSettings, Task
from tasks.models.approval import APPROVAL
from tasks.runtime.spec import FanOutSpec, ParameterSpec, RunSpec, ServerSpec, TaskSpec

#: The value of each property that exists, whether it is secret, and its file, by key.
_Properties = Mapping[str, tuple[str, bool, str]]

# Reading a member of a `TextChoices` class is slow enough to show in a burst.
_PROPERTY, _VARIABLE = Parameter.Source.PROPERTY.value, Parameter.Source.VARIABLE.value
_OUTPUT = Parameter.Source.OUTPUT.value
_STATUS_ONLY = Task.Log.STATUS.value


def load(task_ids: Collection[int]) -> dict[int, RunSpec]:
    tasks = _tasks_to_run(task_ids)
    projects = {project.pk: project for project in _projects({task.project_id for task in tasks})}
    host_refusals = {pk: _worker_host_refusal(project) for pk, project in projects.items()}
    servers = _servers(tasks, projects)
    named_servers = _named_servers(tasks, projects)
    attached = _attached(tasks, projects)
    parameters = defaultdict(list)
    rows = parameters_of(task_ids)
    for row in rows:
        parameters[row.task_id].append(row)
    properties = _properties({row.value for row in rows if row.source == _PROPERTY})
    producers = _projects_by_task(
        {row.text.rpartition(".")[0] for row in rows if row.source == _OUTPUT}
    )
    fan_outs = _fan_outs({task.pk: task.item_name for task in tasks if task.item_name})
    ((timeout, run_as),) = _defaults()
    time_zone, specs = settings.TIME_ZONE, {}
    for task in tasks:
        project = projects[task.project_id]
        attach, attach_to_success = attached.get(task.pk, ((), ()))
        specs[task.pk] = RunSpec(
            _task_spec(task, project, time_zone, fan_outs.get(task.pk)),
            [
                _parameter_spec(row, project, properties, producers)
                for row in parameters.get(task.pk, ())
            ],
            becoming(servers[task.project_id, task.server_id], task) if task.server_id else None,
            timeout if task.timeout is None else task.timeout,
            task.run_as or run_as,
            host_refusals[task.project_id],
            named_servers=named_servers.get(task.pk, {}),
            attach=attach,
            attach_to_success=attach_to_success,
        )
        server = specs[task.pk].server
        if server and server.is_database:
            specs[task.pk] = on_database(specs[task.pk], server.id, server.address)
    return specs


def on_database(spec: RunSpec, server_id: int, address: str) -> RunSpec:
    """The maintain reads that server's URL as it runs."""
    task = replace(spec.task, config={**spec.task.config, SERVER_SETTING: server_id})
    return replace(spec, task=task, server=None, database=(server_id, address))


def _task_spec(
    task: Task, project: Project, default_time_zone: str, fan_out: FanOutSpec | None
) -> TaskSpec:
    return TaskSpec(
        name=task.name,
        project=project.name,
        revision=task.revision,
        type=task.type,
        is_group=task.is_group,
        time_zone=task.time_zone or default_time_zone,
        config=task.config,
        config_secrets=task.config_secrets,
        preconditions=task.preconditions,
        postconditions=task.postconditions,
        repeatable=task.repeatable,
        stores_output=task.log != _STATUS_ONLY,
        only_if=task.only_if,
        outputs=task.outputs,
        fan_out=fan_out,
        needs_approval=APPROVAL in (task.gates or ()),
    )


def _attached(
    tasks: list[Task], projects: Mapping[int, Project]
) -> dict[int, tuple[Sequence[str], Sequence[str]]]:
    asking = {
        task.pk: task.project_id
        for task in tasks
        if (task.attaches_files or projects[task.project_id].attaches_files) and not task.item_name
    }
    answers: list[Any] = signals.files_wanted.send(None, projects=asking) if asking else []
    return {pk: patterns for _receiver, answer in answers for pk, patterns in answer.items()}


def _fan_outs(item_names: Mapping[int, str]) -> dict[int, FanOutSpec]:
    if not item_names:
        return {}
    rows = FanOut.objects.filter(task__in=item_names).values_list("task", "lines_of", "servers")
    return {pk: FanOutSpec(item_names[pk], lines_of, servers) for pk, lines_of, servers in rows}


def _projects_by_task(names: Collection[str]) -> dict[str, int]:
    return dict(Task.objects.filter(name__in=names).values_list("name", "project")) if names else {}


def _parameter_spec(
    row: Parameter, project: Project, properties: _Properties, producers: Mapping[str, int]
) -> ParameterSpec:
    if row.source == _OUTPUT:
        producer, _dot, output = row.text.rpartition(".")
        # Whoever views this task may not be allowed to know of one in another project.
        label = row.text if producers.get(producer) == project.pk else f"{output} of another task"
        return ParameterSpec(
            row.name,
            row.type,
            row.choices,
            False,
            "",
            format=row.format,
            output=row.text,
            output_label=label,
        )
    text, is_secret, file, refusal = "", False, "", ""
    if row.source != _PROPERTY:
        text = row.text
    elif not access.is_granted(project, "properties", row.value):
        refusal = access.not_granted(project, "properties", row.value)
    elif row.value not in properties:
        refusal = f"The property {row.value} is not defined."
    else:
        text, is_secret, file = properties[row.value]
    is_variable = row.source == _VARIABLE
    return ParameterSpec(
        row.name,
        row.type,
        row.choices,
        is_variable,
        text,
        is_secret,
        refusal,
        row.format,
        is_required=row.required,
        file=file,
    )


def _servers(
    tasks: list[Task], projects: Mapping[int, Project]
) -> dict[tuple[int, int], ServerSpec]:
    """By the ids of project and server, since only some projects may be granted a server."""
    pairs = {(task.project_id, task.server_id) for task in tasks if task.server_id}
    if not pairs:
        return {}
    servers = Server.objects.in_bulk({server_id for _, server_id in pairs})
    granted = {
        pk: set(access.granted_servers(projects[pk]).values_list("pk", flat=True))
        for pk in {project_id for project_id, _ in pairs}
    }
    return {
        (pk, server_id): server_spec(servers[server_id], projects[pk], server_id in granted[pk])
        for pk, server_id in pairs
    }


def _named_servers(
    tasks: list[Task], projects: Mapping[int, Project]
) -> dict[int, dict[str, ServerSpec]]:
    """By the id of the task, and then by field."""
    named = [(task, plugins.servers_named_by(task.type, task.config)) for task in tasks]
    if not (names := {name for _task, its in named for name in its.values()}):
        return {}
    servers = Server.objects.in_bulk(names, field_name="name")

    @cache
    def spec_of(name: str, project_id: int) -> ServerSpec:
        if name not in servers:
            return ServerSpec(0, "", (), None, f"There is no server named {name}.")
        project = projects[project_id]
        is_granted = access.granted_servers(project).filter(pk=servers[name].pk).exists()
        return server_spec(servers[name], project, is_granted)

    return {
        task.pk: {key: spec_of(name, task.project_id) for key, name in its.items()}
        for task, its in named
    }


def server_spec(server: Server, project: Project, is_granted: bool) -> ServerSpec:
    connection, refusal = None, ""
    if is_granted:
        try:
            connection = server.as_data(read_files=False)
        except Failure as failure:
            refusal = str(failure)
    else:
        refusal = access.not_granted(project, "servers", server)
    secrets = (server.password, server.passphrase, server.token)
    return ServerSpec(server.pk, server.address, secrets, connection, refusal, server.is_database)


def becoming(server: ServerSpec, task: Task | TaskSpec) -> ServerSpec:
    """The server for a task that may have `become`, if it lists that user."""
    user, login = process_setting(task.type, task.config, "become"), server.connection
    if not (user and login):
        return server
    if user not in login.become:
        refusal = f"The server {login.name} does not list {user} as a user to become."
        return replace(server, connection=None, refusal=refusal)
    address = f"{server.address} as {user}"
    return replace(server, address=address, connection=replace(login, sudo_user=user))


def _worker_host_refusal(project: Project) -> str:
    return "" if access.may_use_worker_host(project) else access.not_granted(project, "worker_host")


@prepared
def _tasks_to_run(ids: Collection[int]) -> QuerySet[Task]:
    """With only the columns that `load` reads. Reading another would cost a query for each task."""
    return Task.with_deleted.filter(pk__in=ids).only(
        *("name", "project", "revision", "type", "time_zone", "config", "config_secrets", "server"),
        *("preconditions", "postconditions", "repeatable", "log", "timeout", "run_as"),
        *("only_if", "outputs", "item_name", "gates", "attaches_files"),
    )


@prepared
def tasks_by_id(ids: Collection[int]) -> QuerySet[Task]:
    return Task.with_deleted.filter(pk__in=ids)


@prepared
def parameters_of(task_ids: Collection[int]) -> QuerySet[Parameter]:
    return Parameter.objects.filter(task__in=task_ids)


@prepared
def _projects(ids: Collection[int]) -> QuerySet[Project]:
    return Project.objects.filter(pk__in=ids)


@prepared
def _defaults() -> QuerySet[SystemSettings, tuple[int, str]]:
    return SystemSettings.objects.values_list("timeout", "run_as")


def _properties(keys: set[str]) -> _Properties:
    if not keys:
        return {}
    found = {
        row.key: (row.value, row.secret, row.file) for row in Property.objects.filter(key__in=keys)
    }
    for key in keys:
        name = Property.variable_for(key)
        if name in os.environ:
            found[key] = (os.environ[name], key in found and found[key][1], "")
    return found
