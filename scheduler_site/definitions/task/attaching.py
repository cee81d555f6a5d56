"""Whether a task has anything for its reports to attach."""

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from reports.rules import ReportDefinition
from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.parsed import ParsedTask
from servers.models import Server
from tasks import access, placeholders, plugins
from tasks.actions.external import is_external
from tasks.models import Parameter, Task

_EVENTS_WITH_A_RESULT = {"ok", "warning", "recovered", "output"}
_DATES = (Parameter.Type.DATE, Parameter.Type.DATETIME)


def check_attachments(parsed: ParsedTask, names: LookupContext, place: ErrorPath) -> None:
    for index, rule in enumerate(parsed.reports):
        if rule.get("attach"):
            _check_files(rule["attach"], parsed, names, place.at(index, "attach"))
        if rule.get("attach_result") and (reason := _why_no_result(rule, parsed, names)):
            place.at(index, "attach_result").note(reason)


def _check_files(
    patterns: list[str], parsed: ParsedTask, names: LookupContext, place: ErrorPath
) -> None:
    project, server = names.projects[parsed.project], names.server_named(parsed.server)
    # A maintain whose server is a database runs on the worker's host.
    server = None if server and server.is_database else server
    if parsed.is_group:
        place.refuse(_("A group has no host to take files from. Give the report to a member."))
    elif is_external(parsed.type):
        place.refuse(_("An outside job has no host to take files from."))
    elif parsed.fan_out:
        place.refuse(_("Items send no reports. Attach their files from a task that follows them."))
    elif server and server.type != Server.Type.SSH:
        place.refuse(_("Files come only from an SSH server or the worker's own host."))
    elif not server and not access.may_use_worker_host(project):
        place.refuse(access.not_granted(project, "worker_host"))
    dates = [each.name for each in parsed.parameters if each.type in _DATES]
    for pattern in patterns:
        try:
            placeholders.check(pattern, parsed.parameter_names, dates)
        except ValidationError as error:
            place.refuse_for(error)


def _why_no_result(rule: ReportDefinition, parsed: ParsedTask, names: LookupContext) -> str:
    if parsed.is_group or parsed.fan_out:
        return _("Nothing will be attached: only its members or items have a result.")
    if not (name := plugins.maintain_named_by(parsed.type, parsed.config)):
        is_dropped = parsed.options["log"] == Task.Log.STATUS
        return _("Its output will not be attached, since “log” keeps none.") if is_dropped else ""
    maintain = names.catalog(parsed.server).maintains.get(name)
    # An unmet post-condition is the one error that keeps its result.
    is_sent_after_a_check = parsed.postconditions and "error" in rule["when"]
    has_result = not _EVENTS_WITH_A_RESULT.isdisjoint(rule["when"]) or is_sent_after_a_check
    if maintain and maintain.kind == "sql" and not has_result:
        return _("No rows will be attached: only a success has a result. Send the report on “ok”.")
    return ""
