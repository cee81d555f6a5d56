"""Reading `for_each`."""

from fnmatch import fnmatchcase

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from scheduler_site.definitions.parsing.cleaning import clean_fields, fields_of
from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.shapes import Definition, mapping, quoted
from scheduler_site.definitions.task.batch_forms import ForEachForm
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.parameters import is_secret
from scheduler_site.definitions.task.parsed import ParsedFanOut, ParsedParameter, ParsedTask
from servers.models import Server
from tasks import plugins, values
from tasks.models import Parameter

_SOURCES = ("values", "lines_of", "servers")


def read_fan_out(
    data: Definition, parsed: ParsedTask, names: LookupContext, place: ErrorPath
) -> ParsedFanOut | None:
    if not data.get("for_each"):
        return None
    known, place = len(place.problems), place.at("for_each")
    given = mapping(data["for_each"], fields_of(ForEachForm), place)
    cleaned = clean_fields(ForEachForm, given or {}, place)
    if len(place.problems) > known:
        return None
    sources = [key for key in _SOURCES if cleaned.get(key)]
    if not sources and "values" in cleaned:
        place.at("values").refuse(_("List at least one value."))
    elif len(sources) != 1:
        place.refuse(_("Give exactly one of “values”, “lines_of” and “servers”."))
    elif parsed.is_group:
        place.refuse(_("A group has no work of its own to repeat. Give its members “for_each”."))
    else:
        fan_out = ParsedFanOut(item_name=cleaned.pop("as", ""), **cleaned)
        fan_out.item_name = fan_out.item_name or fan_out.default_item_name
        _check_parameters(fan_out, parsed, names, place)
        if fan_out.servers:
            _check_servers(fan_out.servers, parsed, names, place.at("servers"))
        return fan_out
    return None


def _check_parameters(
    fan_out: ParsedFanOut, parsed: ParsedTask, names: LookupContext, place: ErrorPath
) -> None:
    parameters = {each.name: each for each in parsed.parameters}
    if name := fan_out.lines_of:
        if name not in parameters:
            place.at("lines_of").refuse(_("The task has no parameter %s.") % quoted(name))
        elif is_secret(parameters[name], names):
            place.at("lines_of").refuse(_("%s is a secret, and items are shown.") % quoted(name))
    holder = parameters.get(fan_out.item_name)
    if holder is None:
        return
    if holder.name == fan_out.lines_of:
        text = _("%s holds all the lines. Give the item another name.")
    elif holder.source != Parameter.Source.VARIABLE:
        text = _("The parameter %s is no variable, so no item can set it. Choose another name.")
    elif holder.holds_secret:
        text = _("%s is a secret, and items are shown.")
    else:
        _check_values(fan_out.values, holder, place)
        return
    place.at("as").refuse(text % quoted(holder.name))


def _check_values(items: list[str], holder: ParsedParameter, place: ErrorPath) -> None:
    """An item takes the type of the variable that holds it."""
    now = timezone.now()
    for position, item in enumerate(items):
        try:
            values.parse(holder, item, now)
        except ValidationError as error:
            place.at("values", position).refuse_for(error)


def _check_servers(
    pattern: str, parsed: ParsedTask, names: LookupContext, place: ErrorPath
) -> None:
    if Server.Type.SSH not in plugins.actions()[parsed.type].server_types:
        place.refuse(_("A task of type %s cannot run over SSH.") % parsed.type)
    elif parsed.server:
        place.refuse(_("Each item runs on its own server, so leave “server” out."))
    elif not any(
        server.type == Server.Type.SSH
        and server.active
        and fnmatchcase(name, pattern)
        and names.grants_server(names.projects[parsed.project], name)
        for name, server in names.servers.items()
    ):
        place.note(_("This matches no active SSH server of the project, so the task fails."))
