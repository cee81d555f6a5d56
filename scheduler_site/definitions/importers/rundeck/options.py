"""A job's options, as variables with the names that Rundeck gives them in the environment."""

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.frame.imported import Job
from scheduler_site.definitions.importers.frame.unusable import Unusable
from scheduler_site.definitions.importers.rundeck.context import IN_COMMANDS, variable_of
from scheduler_site.definitions.importers.rundeck.entries import Entry
from scheduler_site.definitions.parsing.fields import ChoicesField
from scheduler_site.definitions.parsing.shapes import Definition, quoted
from scheduler_site.definitions.task.part_forms import MAX_VALUE, ParameterForm

_NAME, _DESCRIPTION = (
    ParameterForm.base_fields[key].max_length  # type: ignore[attr-defined]
    for key in ("name", "description")
)
_CHOICES = ChoicesField()


def option_variable(name: str, entry: Entry) -> str:
    variable = variable_of(f"option.{name}")
    if not name or len(variable) > _NAME:
        raise Unusable(entry.place, _("An option has no name, or too long a one. Rename it."))
    return variable


def read_options(options: Entry, job: Job) -> dict[str, Definition]:
    # Old exports have a map by name. A lone option of an XML export is a map too, with its name.
    if options.is_mapping and not isinstance(options.value.get("name"), str):
        named = [(name, options[name]) for name in options.names]
    else:
        named = [(option["name"].text, option) for option in options.items()]
    parameters = {}
    for name, option in named:
        variable = option_variable(name, option)
        if variable in parameters:
            raise Unusable(option.place, _("Two options would both be %s. Rename one.") % variable)
        if option["secure"].is_true() and not option["valueExposed"].is_true():
            job.lose(
                option.place,
                _("The option %s is a login for nodes. Give that to their servers instead.")
                % quoted(name),
            )
            option.accept(*option.names)
        else:
            parameters[variable] = {"name": variable, **_parameter(name, option, job)}
    return parameters


def handed_down(parameter: Definition) -> Definition:
    """The variable by which a step gets its parent's value."""
    secret = {"type": "secret"} if parameter.get("type") == "secret" else {}
    return {"name": parameter["name"], **secret, "source": "variable"}


def _parameter(name: str, option: Entry, job: Job) -> Definition:
    values = list(dict.fromkeys(each.text for each in option["values"].items() if each))
    default = option["value"].as_typed
    is_multiple = option["multivalued"].is_true()
    delimiter = option["delimiter"].as_typed or ","
    if option["multivalueAllSelected"].is_true() and is_multiple and not default:
        default = delimiter.join(values)
    if len(default) > MAX_VALUE or len(default.encode()) > 3 * MAX_VALUE:
        raise Unusable(option.place, _("The default of %s is too long. Shorten it.") % quoted(name))
    parameter: Definition = {"source": "variable"}
    is_enforced = option["enforced"].is_true()
    if option["secure"].is_true():
        parameter["type"] = "secret"
    elif is_enforced and not is_multiple and _can_be_choices(values, default):
        parameter |= {"type": "choice", "choices": values}
    if is_enforced and values and "choices" not in parameter:
        job.lose(
            option["enforced"].place,
            _("The option %s takes any text here. Check its value in the command.") % quoted(name),
        )
    if IN_COMMANDS.search(default):
        job.warn(
            option["value"].place,
            _("The default of %s is not expanded, so it is left out. Give it another.")
            % quoted(name),
        )
        default = ""
    if default:
        parameter["value"] = default
    # Until a secret from the key storage is entered, the job must not run without it.
    if option["required"].is_true() or option["storagePath"]:
        parameter["required"] = True
    _note_losses(name, option, job)
    offered = [] if "type" in parameter else values
    return parameter | _description(name, option, offered, job)


def _description(name: str, option: Entry, offered: list[str], job: Job) -> Definition:
    """It also holds what only shaped Rundeck's form."""
    is_multiple, delimiter = option["multivalued"].is_true(), option["delimiter"].as_typed or ","
    date_format = option["dateFormat"].text
    words = [
        ": ".join(filter(None, [option["label"].text, option["description"].text])),
        _("A date, as %s.") % date_format if option["isDate"].is_true() and date_format else "",
        _("Several are parted by “%s”.") % delimiter if is_multiple else "",
        _("Such as: %s.") % ", ".join(offered) if offered else "",
    ]
    description = " ".join(" ".join(words).split())
    if len(description) > _DESCRIPTION:
        job.lose(option.place, _("The description of %s is cut. Reword it.") % quoted(name))
        description = description[: _DESCRIPTION - 1] + "…"
    return {"description": description} if description else {}


def _can_be_choices(values: list[str], default: str) -> bool:
    try:
        return bool(_CHOICES.clean(values)) and default in ("", *values)
    except ValidationError:
        return False


def _note_losses(name: str, option: Entry, job: Job) -> None:
    option.accept("name", "valueExposed", "valuesListDelimiter", "sortIndex")
    if path := option["storagePath"]:
        job.warn(
            path.place,
            _("The secret of %(name)s is in Rundeck's key storage, at %(path)s. Enter it here.")
            % {"name": quoted(name), "path": quoted(path.text)},
        )
    advice = {
        "regex": _("The option %s is not held to its pattern. Check its value in the command."),
        "valuesUrl": _("The values of %s are not fetched from their URL. List them as choices."),
    }
    for key, text in advice.items():
        if option[key]:
            job.lose(option[key].place, text % quoted(name))
    if option["type"].text == "file":
        job.warn(
            option["type"].place,
            _("The option %s takes no upload here. Have it name a path.") % quoted(name),
        )
