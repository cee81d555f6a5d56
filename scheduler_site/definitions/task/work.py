"""Reading what a task does: its type's settings, its server and its conditions."""

from collections.abc import Collection
from typing import Any

from django.utils.translation import gettext as _

from dueline import Action
from scheduler_site.definitions.parsing.cleaning import (
    FormClass,
    fields_of,
    through_json,
    valid_form,
)
from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.secrets import given_secret, refuse_secret_for_new_host
from scheduler_site.definitions.parsing.shapes import (
    Definition,
    entries,
    mapping,
    name_at,
    nearest,
    quoted,
)
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.parsed import ParsedParameter, ParsedTask
from scheduler_site.definitions.task.part_forms import GroupForm
from scheduler_site.definitions.task.stored import StoredTask
from scheduler_site.definitions.task.visibility import hides_condition, task_named_by, with_hidden
from tasks import placeholders, plugins
from tasks.models import Parameter
from tasks.models.task import GROUP

MAX_CONDITIONS = 100


def type_keys() -> list[str]:
    return [*plugins.actions(), GROUP]


def read_type(data: Definition, place: ErrorPath) -> str:
    given = [key for key in type_keys() if key in data]
    if not given:
        place.refuse(_("Say what the task does, with one of: %s.") % ", ".join(type_keys()))
    elif len(given) > 1:
        place.at(given[1]).refuse(_("A task has one type, not %s.") % " + ".join(given))
    return given[0] if len(given) == 1 else ""


def read_server(
    data: Definition,
    parsed: ParsedTask,
    stored: StoredTask | None,
    names: LookupContext,
    place: ErrorPath,
) -> None:
    if name := name_at(data, "server", place):
        types = () if parsed.is_group else plugins.actions()[parsed.type].server_types
        used = stored.server if stored else ""
        project = names.projects[parsed.project]
        if types:
            parsed.server = names.checked_server(name, types, project, used, place.at("server"))
        else:
            place.at("server").refuse(_("A task of type %s takes no server.") % parsed.type)


def read_settings(
    data: Definition,
    parsed: ParsedTask,
    stored: StoredTask | None,
    names: LookupContext,
    place: ErrorPath,
) -> None:
    if parsed.is_group:
        keys = [*fields_of(GroupForm), "members"]
        given = mapping(data[GROUP] or {}, keys, place.at(GROUP)) or {}
        parsed.config = _cleaned(GroupForm, given, place.at(GROUP))
        return
    action = plugins.actions()[parsed.type]
    if stored and stored.type != parsed.type:
        stored = None
    if stored and data[parsed.type] == {"hidden": "true"}:
        given = dict(stored.config)
        parsed.config = given
    else:
        given = _given_settings(
            action.form, data[parsed.type], action.inline_fields, place.at(parsed.type)
        )
        given |= {key: data[key] for key in action.inline_fields if key in data}
    kept = []
    for key in action.secret_fields:
        secret = given_secret(given.get(key), names.user, _place_of(key, parsed, action, place))
        if secret is None and stored and _still_applies(key, given, stored, action):
            secret = stored.config_secrets[key]
            kept.append(key)
        given = given | {key: secret or ""}
    if not parsed.config:
        parsed.config = _action_settings(
            given, parsed, action, place, isinstance(data[parsed.type], dict)
        )
    _check_named_servers(parsed, stored, names, place)
    parsed.config_secrets = {key: given[key] for key in action.secret_fields if given[key]}
    if parsed.config_secrets and any(map(_is_free_variable, _parameters_in_address(parsed))):
        _place_of(next(iter(parsed.config_secrets)), parsed, action, place).refuse(
            _("A launch could send this secret to any host. Make the variable a choice.")
        )
    elif kept and stored and parsed.config and _destination_changed(parsed, stored, names):
        refuse_secret_for_new_host(_place_of(kept[0], parsed, action, place))


def read_conditions(
    data: Definition, phase: str, stored: StoredTask | None, names: LookupContext, place: ErrorPath
) -> list[Definition]:
    kind = "postcondition" if phase == "postconditions" else "precondition"
    known = {name: each for name, each in plugins.conditions().items() if each.phase == kind}
    before: list[Definition] = getattr(stored, phase) if stored else []
    conditions = []
    for entry, here in entries(data, phase, place, MAX_CONDITIONS):
        if not isinstance(entry, dict) or len(entry) != 1:
            here.refuse(_("Give one condition an entry, such as “cpu_below: 80”."))
            continue
        ((name, value),) = entry.items()
        here = here.at(name[:100])
        if name in known:
            form = known[name].form
            given = _given_settings(form, value, (), here)
            conditions.append({name: _cleaned(form, given, here, bare=not isinstance(value, dict))})
            other = task_named_by(conditions[-1])
            # A stored condition may keep naming a deleted task, so that this task can be edited.
            if (
                other
                and other not in names.tasks
                and (names.hides(other) or conditions[-1] not in before)
            ):
                here.refuse(_("There is no task named %s.") % quoted(other))
        elif name in plugins.conditions():
            here.refuse(_("This belongs under %s.") % f"{plugins.conditions()[name].phase}s")
        else:
            here.refuse(f"{_('Unknown condition %s.') % quoted(name)} {nearest(name, known)}")
    return with_hidden(conditions, before, lambda entry: hides_condition(entry, names))


def _check_named_servers(
    parsed: ParsedTask, stored: StoredTask | None, names: LookupContext, place: ErrorPath
) -> None:
    action, project = plugins.actions()[parsed.type], names.projects[parsed.project]
    for key, name in plugins.servers_named_by(parsed.type, parsed.config).items():
        used = stored.config.get(key, "") if stored else ""
        here = _place_of(key, parsed, action, place)
        names.checked_server(name, action.server_fields[key], project, used, here)


def _given_settings(
    form: FormClass, value: Any, inline: Collection[str], place: ErrorPath
) -> Definition:
    keys = [key for key in fields_of(form) if key not in inline]
    if not isinstance(value, dict):
        return {keys[0]: value} if keys and value != "" else {}
    for key in value.keys() & set(inline):
        place.at(key).refuse(_("This key belongs beside %s, not under it.") % place.path[-1])
    return mapping({key: value[key] for key in value if key not in inline}, keys, place) or {}


def _cleaned(
    form: FormClass, given: Definition, place: ErrorPath, bare: bool = False
) -> Definition:
    places = {next(iter(fields_of(form)), ""): place} if bare else {}
    valid = valid_form(form, given, place, places)
    return through_json(valid.cleaned_data) if valid else {}


def _action_settings(
    given: Definition, parsed: ParsedTask, action: Action, place: ErrorPath, has_keys: bool
) -> Definition:
    places = {key: place.at(key) for key in action.inline_fields}
    if not has_keys:
        first = next((key for key in fields_of(action.form) if key not in places), "")
        places[first] = place.at(parsed.type)
    valid = valid_form(action.form, given, place.at(parsed.type), places)
    cleaned = valid.cleaned_data if valid else {}
    settings = {key: value for key, value in cleaned.items() if key not in action.secret_fields}
    return dict(through_json(settings))


def _place_of(key: str, parsed: ParsedTask, action: Action, place: ErrorPath) -> ErrorPath:
    return place.at(key) if key in action.inline_fields else place.at(parsed.type, key)


def _still_applies(key: str, given: Definition, stored: StoredTask, action: Action) -> bool:
    """Whether there is a stored secret to keep. A password, say, is dropped with its user."""
    owner = action.secret_owner_fields.get(key)
    lost_its_owner = owner and stored.config.get(owner) and not given.get(owner)
    return key in stored.config_secrets and not lost_its_owner


def _destination_changed(parsed: ParsedTask, stored: StoredTask, names: LookupContext) -> bool:
    if parsed.server != stored.server or parsed.server in names.moved_servers:
        return True
    named = plugins.servers_named_by(parsed.type, parsed.config)
    if named != plugins.servers_named_by(stored.type, stored.config):
        return True
    if not names.moved_servers.isdisjoint(named.values()):
        return True
    return _destination(parsed) != _destination(stored)


def _address(parsed: ParsedTask) -> str:
    return plugins.actions()[parsed.type].secrets_go_to(parsed.config)


def _parameters_in_address(parsed: ParsedTask) -> list[ParsedParameter]:
    names = set(placeholders.names_in(_address(parsed)))
    return [each for each in parsed.parameters if each.name in names]


def _destination(parsed: ParsedTask) -> list[object]:
    parameters = _parameters_in_address(parsed)
    return [
        _address(parsed).lower(),
        *((each.source, each.text, each.choices, each.format) for each in parameters),
    ]


def _is_free_variable(parameter: ParsedParameter) -> bool:
    return parameter.source == Parameter.Source.VARIABLE and parameter.type != Parameter.Type.CHOICE
