"""Reading a task's parameters, with those that its maintain brings."""

from dataclasses import replace

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from scheduler_site.definitions.parsing.cleaning import clean_fields, fields_of
from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.secrets import given_secret
from scheduler_site.definitions.parsing.shapes import Definition, entries, mapping, nearest, quoted
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.outputs import read_source
from scheduler_site.definitions.task.parsed import ParsedParameter, ParsedTask, with_defaults
from scheduler_site.definitions.task.part_forms import ParameterForm, check_parameter
from scheduler_site.definitions.task.stored import StoredTask
from tasks import access, plugins
from tasks.actions.maintains.catalog import MaintainInfo
from tasks.models import Parameter

MAX_PARAMETERS = 200
#: The sources whose `value` names something, and is not the parameter's text.
_NAMING_SOURCES = (Parameter.Source.PROPERTY, Parameter.Source.OUTPUT)


def read_parameters(
    data: Definition,
    task_name: str,
    stored: StoredTask | None,
    names: LookupContext,
    place: ErrorPath,
) -> list[ParsedParameter]:
    # A text that is made secret keeps its value, as a secret that is left out does.
    secrets = {
        each.name: each.text
        for each in (stored.parameters if stored else ())
        if each.source not in _NAMING_SOURCES
    }
    was_secret = {each.name for each in stored.parameters if each.secret} if stored else set()
    parameters: dict[str, ParsedParameter] = {}
    for entry, here in entries(data, "parameters", place, MAX_PARAMETERS):
        parameter = _parameter(entry, secrets, task_name, stored, names, here)
        if parameter and parameter.name in parameters:
            here.at("name").refuse(_("There is a parameter %s already.") % quoted(parameter.name))
        elif parameter:
            parameters[parameter.name] = parameter
            if parameter.name in was_secret and not parameter.holds_secret and not parameter.value:
                here.note(
                    _("%s is empty now: a stored secret never becomes a text that is shown.")
                    % quoted(parameter.name)
                )
    return list(parameters.values())


def _parameter(
    entry: object,
    secrets: dict[str, str],
    task_name: str,
    stored: StoredTask | None,
    names: LookupContext,
    place: ErrorPath,
) -> ParsedParameter | None:
    known = len(place.problems)
    given = mapping(entry, fields_of(ParameterForm), place)
    if given is None:
        return None
    value = given.pop("value", "")
    cleaned = clean_fields(ParameterForm, given, place)
    parameter = ParsedParameter(**with_defaults(Parameter, ParameterForm, cleaned))
    if parameter.holds_secret:
        secret = given_secret(value, names.user, place.at("value"))
        value = secrets.get(parameter.name, "") if secret is None else secret
    elif isinstance(value, dict) and "env" in value:
        place.at("value").refuse(_("Only a parameter of the type “secret” takes {env: NAME}."))
    if len(place.problems) > known:
        return None
    value = clean_fields(ParameterForm, {"name": parameter.name, "value": value}, place).get(
        "value", ""
    )
    if parameter.holds_secret:
        parameter = replace(parameter, secret=value)
    elif parameter.source == Parameter.Source.OUTPUT:
        typed = replace(parameter, value=value.strip())
        parameter = read_source(typed, task_name, stored, names, place.at("value"))
    elif parameter.source == Parameter.Source.PROPERTY:
        parameter = replace(parameter, value=value.strip())
    else:
        parameter = replace(parameter, value=value)
    try:
        check_parameter(parameter)
    except ValidationError as error:
        place.refuse_for(error)
    return parameter


def add_maintain_parameters(
    parsed: ParsedTask, stored: StoredTask | None, names: LookupContext, place: ErrorPath
) -> None:
    if not (name := plugins.maintain_named_by(parsed.type, parsed.config)):
        return
    place = place.at(parsed.type)
    if stored and (stored.config, stored.server) != (parsed.config, parsed.server):
        stored = None
    offered, project = names.catalog(parsed.server), names.projects[parsed.project]
    if name in offered.maintains and (
        names.is_administrator or access.is_granted(project, "maintains", name)
    ):
        _add_missing(offered.maintains[name], parsed, stored, place)
    elif names.application_named(parsed.server) and offered.problems and not offered.maintains:
        place.note(_("Its server did not list its maintains, so the name is unchecked."))
    else:
        sentences = [_("This project has no public maintain named %s.") % quoted(name)]
        if names.is_administrator:
            sentences += [nearest(name, offered.maintains)] if offered.maintains else []
            sentences += offered.problems
        # If the stored task names this maintain already, only warn, so that it can be edited.
        (place.note if stored else place.refuse)(" ".join(sentences))


def _add_missing(
    maintain: MaintainInfo, parsed: ParsedTask, stored: StoredTask | None, place: ErrorPath
) -> None:
    """`stored` is the task as it was, if it had chosen this maintain already."""
    declared = {parameter.name for parameter in parsed.parameters}
    before = {each.name: each.secret for each in stored.parameters} if stored else {}
    for each in (each for each in maintain.parameters if each.name not in declared):
        if stored and each.name not in before:
            # Do not add it: applying an export, or editing a schedule, must not change what runs.
            place.note(
                _("The maintain now has a parameter %s, which the task lacks.") % quoted(each.name)
            )
            continue
        added = ParsedParameter(
            each.name, each.type, Parameter.Source.VALUE.value, each.default, list(each.choices)
        )
        if added.holds_secret:
            added = replace(added, value="", secret=before.get(each.name, ""))
        parsed.parameters.append(added)


def check_use(parsed: ParsedTask, names: LookupContext, place: ErrorPath) -> None:
    action = plugins.actions().get(parsed.type)
    switch = action.parameters_as_arguments_field if action else ""
    for index, parameter in enumerate(parsed.parameters):
        if parsed.config.get(switch) is True and is_secret(parameter, names):
            place.at("parameters", index).refuse(
                _(
                    "%(name)s is a secret, and with “%(key)s” every user of the host could read "
                    "it. Turn “%(key)s” off: the command gets it as an environment variable."
                )
                % {"name": quoted(parameter.name), "key": switch}
            )
        if parameter.name != settings.DUELINE_DATABASE_PARAMETER:
            continue
        if not (action and action.maintain_name_field):
            place.at("parameters", index).note(
                _("%s is an ordinary parameter here: only maintains are routed to a datasource.")
                % quoted(parameter.name)
            )
        elif not settings.DUELINE_MULTI_DATABASE:
            place.at("parameters", index).note(
                _("Multi-database mode is off, so %s is an ordinary parameter.")
                % quoted(parameter.name)
            )


def is_secret(parameter: ParsedParameter, names: LookupContext) -> bool:
    return parameter.type == Parameter.Type.SECRET or (
        parameter.source == Parameter.Source.PROPERTY
        and names.properties.get(parameter.value, False)
    )
