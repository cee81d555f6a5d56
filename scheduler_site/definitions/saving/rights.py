"""Whether a user may make a change to a task, and its project use what it names."""

from contextlib import suppress

from django.conf import settings
from django.utils.translation import gettext as _

from dueline import Failure
from scheduler_site.definitions.parsing.cleaning import fields_of
from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.shapes import quoted
from scheduler_site.definitions.saving.approval_rules import check_approval_rights
from scheduler_site.definitions.saving.change import TaskChange
from scheduler_site.definitions.task.export import PHASES
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.parsed import ParsedTask
from scheduler_site.definitions.task.stored import StoredTask
from scheduler_site.definitions.task.task_forms import TimingForm
from servers.models import Server
from tasks import access, plugins
from tasks.actions.maintains import datasources
from tasks.models import Parameter, Permission, Project

#: What the permission to schedule covers: when a task runs, and not what it runs.
SCHEDULING_KEYS = frozenset({"active", "schedules", "calendar", *fields_of(TimingForm)})


def require(names: LookupContext, permission: Permission, project: Project) -> None:
    if not names.may(permission, project.pk):
        access.require(names.user, permission, project.pk)


def require_some_right(names: LookupContext, stored: StoredTask) -> None:
    if not names.may(Permission.EDIT, stored.row.project_id):
        require(names, Permission.SCHEDULE, stored.row.project)


def check_rights(change: TaskChange, names: LookupContext) -> None:
    """Raise PermissionDenied for a missing permission, and record a missing grant as a problem."""
    parsed, stored = change.parsed, change.stored
    check_approval_rights(change, names.user)
    if stored and change.keys <= SCHEDULING_KEYS:
        require_some_right(names, stored)
        sets_variables = any(
            schedule.parameters not in [{}, *(each.parameters for each in stored.schedules)]
            for schedule in parsed.schedules
        )
        if not sets_variables:
            return
        if not names.may(Permission.EDIT, stored.row.project_id):
            require(names, Permission.LAUNCH, stored.row.project)
        _check_datasources(parsed, names, change.place)
        return
    if stored:
        require(names, Permission.EDIT, stored.row.project)
    project = names.projects[parsed.project]
    require(names, Permission.EDIT, project)
    if stored and stored.row.project != project:
        # Otherwise a user could read a hidden command by moving its task to their own project.
        require(names, Permission.VIEW_COMMANDS, stored.row.project)
    _check_run_as(parsed, stored, names, change.place.at("run_as"))
    _check_outputs(parsed, stored, names, change.place)
    if not project.unrestricted:
        _check_file_waits(parsed, names, change.place)
        _check_servers(parsed, names, change.place)
        _check_names(parsed, project, change.place)
        _check_datasources(parsed, names, change.place)


def _check_run_as(
    parsed: ParsedTask, stored: StoredTask | None, names: LookupContext, place: ErrorPath
) -> None:
    name, server = parsed.options["run_as"], names.server_named(parsed.server)
    if not name or (stored and name == stored.options["run_as"]):
        return
    if not names.is_administrator and name != access.name_of(names.user):
        place.refuse(_("Only an administrator may name someone else."))
    # A remote application has users of its own.
    elif name not in names.users and not (server and server.type == Server.Type.APP):
        place.refuse(_("There is no user named %s.") % quoted(name))


def _check_outputs(
    parsed: ParsedTask, stored: StoredTask | None, names: LookupContext, place: ErrorPath
) -> None:
    """What the task reads already may stay, as a link does, unless its readers are to change."""
    kept = _reads(stored) if stored and stored.project == parsed.project else set()
    for value, _is_deleted in sorted(_reads(parsed) - kept):
        source = value.rpartition(".")[0]
        if source in names.tasks and source != parsed.name:
            project = names.projects.get(names.project_of(source) or parsed.project)
        else:
            project = names.projects[parsed.project] if source == parsed.name else None
        if not names.may(Permission.VIEW_OUTPUT, project.pk if project else None):
            position = [each.value for each in parsed.parameters].index(value)
            place.at("parameters", position, "value").refuse(
                _("Reading an output needs the right to view the output of its task.")
            )


def _reads(task: ParsedTask) -> set[tuple[str, bool]]:
    """Each TASK.OUTPUT, and whether that task is deleted: a new one of its name is another."""
    deleted = {wait.task for wait in task.all_waits if wait.deleted_id}
    return {(each.value, each.output[0] in deleted) for each in task.output_readers}


def _check_file_waits(parsed: ParsedTask, names: LookupContext, place: ErrorPath) -> None:
    project = names.projects[parsed.project]
    for wait in parsed.all_waits:
        here = parsed.wait_places.get(wait) or place.at("waits_for")
        if wait.server and not names.grants_server(project, wait.server):
            here.at("server").refuse(access.not_granted(project, "servers", wait.server))
        elif wait.file and not wait.server and not access.may_use_worker_host(project):
            here.at("file").refuse(access.not_granted(project, "worker_host"))


def _check_servers(parsed: ParsedTask, names: LookupContext, place: ErrorPath) -> None:
    project, watch = names.projects[parsed.project], parsed.watch
    named = plugins.servers_named_by(parsed.type, parsed.config)
    for server, path in [
        *((name, [parsed.type, key]) for key, name in named.items()),
        (parsed.server, ["server"]),
        (watch.server if watch else "", ["watch", "server"]),
    ]:
        if server and not names.grants_server(project, server):
            place.at(*path).refuse(access.not_granted(project, "servers", server))
    if access.may_use_worker_host(project):
        return
    no_host = access.not_granted(project, "worker_host")
    runs_on_servers = bool(parsed.fan_out and parsed.fan_out.servers)
    if not (parsed.is_group or parsed.server or runs_on_servers) and plugins.needs_worker_host(
        plugins.actions()[parsed.type], parsed.config
    ):
        place.at(parsed.type).refuse(no_host)
    if watch and not watch.server:
        place.at("watch", "path").refuse(no_host)
    if parsed.server and names.servers[parsed.server].type == Server.Type.SSH:
        return
    # A task that runs on several servers checks its `only_if` once, on the worker's host.
    for phase in ("only_if",) if runs_on_servers else PHASES:
        for index, entry in enumerate(getattr(parsed, phase)):
            if any(plugins.conditions()[name].needs_host_grant for name in entry):
                place.at(phase, index).refuse(no_host)


def _check_names(parsed: ParsedTask, project: Project, place: ErrorPath) -> None:
    for index, parameter in enumerate(parsed.parameters):
        key = parameter.value
        is_property = parameter.source == Parameter.Source.PROPERTY
        if is_property and not access.is_granted(project, "properties", key):
            place.at("parameters", index, "value").refuse(
                access.not_granted(project, "properties", key)
            )
    maintain = plugins.maintain_named_by(parsed.type, parsed.config)
    if maintain and not access.is_granted(project, "maintains", maintain):
        place.at(parsed.type).refuse(access.not_granted(project, "maintains", maintain))


def _check_datasources(parsed: ParsedTask, names: LookupContext, place: ErrorPath) -> None:
    """An alias that comes from a property or a launch is checked when the task runs."""
    project = names.projects[parsed.project]
    if project.unrestricted or not plugins.maintain_named_by(parsed.type, parsed.config):
        return
    if parsed.server and not names.application_named(parsed.server):
        return
    key = settings.DUELINE_DATABASE_PARAMETER if settings.DUELINE_MULTI_DATABASE else None
    chosen = [(place.at(parsed.type), "")]
    for index, parameter in enumerate(parsed.parameters):
        if parameter.name == key:
            is_known = parameter.source != Parameter.Source.PROPERTY
            chosen = [(place.at("parameters", index, "value"), parameter.text)] if is_known else []
    for index, schedule in enumerate(parsed.schedules):
        if key and key in schedule.parameters:
            chosen.append(
                (place.at("schedules", index, "parameters", key), schedule.parameters[key])
            )
    for here, alias in chosen:
        if refusal := _datasource_refusal(parsed, alias.strip() or datasources.DEFAULT, names):
            here.refuse(refusal)


def _datasource_refusal(parsed: ParsedTask, alias: str, names: LookupContext) -> str:
    project = names.projects[parsed.project]
    if alias == datasources.DEFAULT:
        # A Python maintain may need no database, and an application has its own.
        name = plugins.maintain_named_by(parsed.type, parsed.config)
        maintain = None if parsed.server else names.catalog().maintains.get(name)
        if not (maintain and maintain.kind == "sql"):
            return ""
    if not parsed.server and (server := datasources.server_for(alias, names.servers.values())):
        is_granted = names.grants_server(project, server.name)
        return "" if is_granted else access.not_granted(project, "servers", alias)
    try:
        datasources.requested({settings.DUELINE_DATABASE_PARAMETER: alias})
    except Failure as failure:
        return str(failure)
    with suppress(Failure):
        if not parsed.server:
            return datasources.refusal(project, datasources.resolve(alias))
    return datasources.grant_refusal(project, alias)
