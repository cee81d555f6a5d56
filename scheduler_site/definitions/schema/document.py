"""The JSON Schema of a definition file, made from the forms and the lists of keys that read it."""

from collections.abc import Collection, Iterable, Mapping

from calendars.cron.expressions import DIALECTS
from calendars.editing import CalendarForm
from calendars.patterns import SPANS
from calendars.rules import RULE_KEYS
from dueline import Action
from reports.forms import ReportForm
from reports.rules import SECRET_KEYS
from scheduler_site.definitions.document import IMPORTED_KEY, SCHEMA_KEY, VERSION
from scheduler_site.definitions.parsing.cleaning import FormClass
from scheduler_site.definitions.schema.values import (
    ANYTHING,
    SCALAR,
    SCALARS,
    Schema,
    choice,
    keys_of,
    list_of,
    mapping_of,
    mapping_or,
    secret,
)
from scheduler_site.definitions.sections import SECTIONS
from scheduler_site.definitions.sections.pools import PoolForm
from scheduler_site.definitions.sections.projects import ProjectForm
from scheduler_site.definitions.sections.properties import PropertyForm
from scheduler_site.definitions.task.approval import NO_APPROVAL, ApprovalForm
from scheduler_site.definitions.task.batch_forms import FileWaitForm, ForEachForm, TaskWaitForm
from scheduler_site.definitions.task.part_forms import (
    DependencyForm,
    GroupForm,
    ParameterForm,
    WatchForm,
)
from scheduler_site.definitions.task.reading import task_keys
from scheduler_site.definitions.task.task_forms import TaskForm
from scheduler_site.definitions.task.waits import ANY
from servers.forms import ServerForm
from servers.models import Server
from tasks import plugins
from tasks.actions.maintains.forms import SqlMaintainForm
from tasks.models.task import GROUP


def definition_schema() -> Schema:
    """Only an entry's name is required, since an overlay may give any part of it."""
    known = _section_keys()
    lists = {
        each.key: _entries(each.keys, known.get(each.key, {}), each.identifier) for each in SECTIONS
    }
    keys = {
        SCHEMA_KEY: SCALAR,
        "version": {"enum": [VERSION, str(VERSION), None]},
        IMPORTED_KEY: SCALAR,
        **lists,
        "tasks": _entries(task_keys(), _task_keys(), "name"),
    }
    # Of JSON Schema's drafts, this is the one that all editors know.
    header = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Dueline definitions"}
    return header | mapping_of(keys) | {"type": "object"}


def _entries(keys: Iterable[str], known: Mapping[str, Schema], identifier: str) -> Schema:
    """`keys` are those that the reader takes. One whose shape is not known takes anything."""
    return list_of(mapping_of({key: known.get(key, ANYTHING) for key in keys}, [identifier]))


def _texts(*keys: str) -> Schema:
    return mapping_of(dict.fromkeys(keys, SCALAR))


def _section_keys() -> dict[str, dict[str, Schema]]:
    dates = list_of(mapping_or(SCALAR, _texts("date", "name")))
    return {
        "calendars": keys_of(CalendarForm, dates=dates, open_dates=dates),
        "servers": keys_of(
            ServerForm,
            **dict.fromkeys(Server.SECRET_FIELDS, secret("file")),
            maintenance=list_of(_texts("start", "end", "reason")),
        )
        | {"url": secret("file")},
        "properties": keys_of(PropertyForm, value=secret("file")),
        "maintains": keys_of(SqlMaintainForm),
        "pools": keys_of(PoolForm),
        "projects": keys_of(
            ProjectForm,
            servers=SCALARS,
            members=list_of(_texts("user", "group", "role")),
            reports=_reports(),
        ),
    }


def _task_keys() -> dict[str, Schema]:
    keys = keys_of(
        TaskForm,
        **dict.fromkeys(("project", "server", "calendar"), SCALAR),
        for_each=mapping_of(keys_of(ForEachForm)),
        only_if=_conditions("precondition"),
        preconditions=_conditions("precondition"),
        postconditions=_conditions("postcondition"),
        parameters=list_of(mapping_of(keys_of(ParameterForm, value=secret()), ["name"])),
        schedules=list_of(_schedule()),
        watch=mapping_of(keys_of(WatchForm, server=SCALAR, password=secret())),
        waits_for=_waits(),
        approval=mapping_or(choice([NO_APPROVAL, "false"]), mapping_of(keys_of(ApprovalForm))),
        dependencies=list_of(mapping_or(SCALAR, mapping_of(keys_of(DependencyForm), ["task"]))),
        reports=_reports(),
    )
    group = mapping_of(keys_of(GroupForm, members=list_of(SCALAR)))
    of_types = [pair for each in plugins.actions().items() for pair in _keys_of_type(*each)]
    for key, shape in [(GROUP, group), *of_types]:
        # Types may share a key, and a plug-in may have used one before Dueline did.
        is_shared = keys.setdefault(key, shape) != shape
        keys[key] = {"anyOf": [keys[key], shape]} if is_shared else shape
    return keys


def _keys_of_type(name: str, action: Action) -> list[tuple[str, Schema]]:
    secrets = dict.fromkeys(action.secret_fields, secret())
    fields = keys_of(action.form, **secrets)
    own = _settings(action.form, action.inline_fields, **secrets)
    described = {"title": str(action.label), "description": str(action.description)}
    return [(name, described | own), *((key, fields[key]) for key in action.inline_fields)]


def _settings(form: FormClass, but: Collection[str] = (), **shapes: Schema) -> Schema:
    """A form's keys, or a bare value for the first of them."""
    keys = {key: shape for key, shape in keys_of(form, **shapes).items() if key not in but}
    return mapping_or(next(iter(keys.values()), SCALAR), mapping_of(keys))


def _conditions(phase: str) -> Schema:
    known = {
        name: {"title": str(each.label)} | _settings(each.form)
        for name, each in plugins.conditions().items()
        if each.phase == phase
    }
    return list_of(mapping_of(known) | {"minProperties": 1, "maxProperties": 1})


def _schedule() -> Schema:
    shapes = {
        "dialect": choice(DIALECTS),
        "of": choice(SPANS),
        "times": SCALARS,
        "weekdays": SCALARS,
    }
    variables = {"type": ["object", "null"], "additionalProperties": secret()}
    return mapping_of(
        {key: shapes.get(key, SCALAR) for key in RULE_KEYS} | {"parameters": variables}
    )


def _waits() -> Schema:
    keys = keys_of(TaskWaitForm) | keys_of(FileWaitForm, server=SCALAR)
    alternatives = list_of(mapping_or(SCALAR, mapping_of(keys)))
    return list_of(mapping_or(SCALAR, mapping_of(keys | {ANY: alternatives})))


def _reports() -> Schema:
    keys = keys_of(ReportForm, **dict.fromkeys(SECRET_KEYS, secret()))
    return list_of(mapping_of(keys, ["type"]))
