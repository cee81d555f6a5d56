"""Tasks as definitions: without secrets, and without the keys that are at their default."""

from datetime import time
from typing import Any

from calendars.durations import DurationField
from reports.rules import without_secrets
from scheduler_site.definitions.parsing.batch_fields import WaitUntilField
from scheduler_site.definitions.parsing.cleaning import FormClass, defaults_of, fields_of
from scheduler_site.definitions.parsing.shapes import Definition
from scheduler_site.definitions.task.approval import ApprovalForm
from scheduler_site.definitions.task.batch_forms import FileWaitForm, ForEachForm, TaskWaitForm
from scheduler_site.definitions.task.parsed import (
    ParsedFanOut,
    ParsedSchedule,
    ParsedTask,
    ParsedWait,
    ParsedWatch,
    WaitEntry,
)
from scheduler_site.definitions.task.part_forms import GroupForm, ParameterForm, WatchForm
from scheduler_site.definitions.task.stored import load_task, without_parts
from scheduler_site.definitions.task.task_forms import (
    BasicsForm,
    DependencyOptionsForm,
    OptionsForm,
    TimingForm,
    WaitOptionsForm,
)
from tasks import plugins
from tasks.actions.external import is_external
from tasks.models import Dependency, Task
from tasks.models.approval import APPROVAL

PHASES = ("only_if", "preconditions", "postconditions")


def task_definition(task: Task) -> Definition:
    """The whole definition. For what one user may see of it, use `visible_definition`."""
    return definition_of(load_task(task) or without_parts(task))


def definition_of(parsed: ParsedTask) -> Definition:
    parts = {
        "for_each": parsed.fan_out and _fan_out(parsed.fan_out),
        **{phase: [_condition(entry) for entry in getattr(parsed, phase)] for phase in PHASES},
        "parameters": [
            _settings(ParameterForm, vars(parameter)) for parameter in parsed.parameters
        ],
        "schedules": [_schedule(schedule, parsed.secret_names) for schedule in parsed.schedules],
        "watch": parsed.watch and _watch(parsed.watch),
        "calendar": parsed.calendar,
        **_settings(TimingForm, parsed.options),
        "waits_for": [_wait_entry(entry) for entry in parsed.waits],
        **_settings(WaitOptionsForm, parsed.options | {"wait_until": parsed.wait_until}),
        APPROVAL: _approval(parsed.gates.get(APPROVAL)),
        "dependencies": [
            {"task": child, "blocking": kind == Dependency.Kind.BLOCKING}
            for child, kind in parsed.links
            if kind != Dependency.Kind.MEMBER
        ],
    }
    options = _own_options(parsed) | parsed.gates
    if is_external(parsed.type):
        # Nobody chose it, so it must not stay when the task is given another type.
        del options["overlap"]
    return {
        **_settings(BasicsForm, parsed.options),
        "project": parsed.project,
        **_work(parsed),
        **({"server": parsed.server} if parsed.server else {}),
        **_settings(OptionsForm, options),
        **{key: value for key, value in parts.items() if value},
        **_settings(DependencyOptionsForm, parsed.options),
        **(
            {"reports": [without_secrets(rule) for rule in parsed.reports]}
            if parsed.reports
            else {}
        ),
    }


def secrets_of(parsed: ParsedTask) -> dict[str, str]:
    """The task's secrets by their place in the definition, to find out which ones changed."""
    secrets = {f"{parsed.type}.{key}": text for key, text in parsed.config_secrets.items()}
    secrets |= {f"parameters.{each.name}": each.secret for each in parsed.parameters}
    secrets["watch.password"] = parsed.watch.password if parsed.watch else ""
    for index, schedule in enumerate(parsed.schedules):
        for name in parsed.secret_names & schedule.parameters.keys():
            secrets[f"schedules.{index}.parameters.{name}"] = schedule.parameters[name]
    for index, rule in enumerate(parsed.reports):
        secrets[f"reports.{index}.url"] = rule.get("url", "")
    return {key: text for key, text in secrets.items() if text}


def _own_options(parsed: ParsedTask) -> Definition:
    """Without the outputs that come with its type, so that they go with a change of type."""
    action = plugins.actions().get(parsed.type)
    return parsed.options | {"outputs": []} if action and action.fixed_outputs else parsed.options


def _settings(form_class: FormClass, cleaned: Definition) -> Definition:
    defaults = defaults_of(form_class)
    return {
        key: _shown(field, cleaned[key])
        for key, field in fields_of(form_class).items()
        if key in cleaned and (key not in defaults or cleaned[key] != defaults[key])
    }


def _shown(field: Any, value: Any) -> Any:
    if value is None:
        return ""
    if isinstance(value, time) or isinstance(field, DurationField | WaitUntilField):
        return field.prepare_value(value)
    return value


def _work(parsed: ParsedTask) -> Definition:
    if parsed.is_group:
        members = [child for child, kind in parsed.links if kind == Dependency.Kind.MEMBER]
        settings = {"mode": parsed.config.get("mode", "sequential"), "members": members}
        return {parsed.type: settings | _settings(GroupForm, parsed.config)}
    action = plugins.actions().get(parsed.type)
    if action is None:
        return {parsed.type: parsed.config}
    settings = _settings(action.form, parsed.config)
    inline = {key: settings.pop(key) for key in action.inline_fields if key in settings}
    first, *others = [key for key in fields_of(action.form) if key not in action.inline_fields] or [
        ""
    ]
    is_bare = not others and first in settings and not isinstance(settings[first], dict)
    return {parsed.type: settings[first] if is_bare else settings, **inline}


def _condition(entry: Definition) -> Definition:
    ((name, cleaned),) = entry.items()
    condition = plugins.conditions().get(name)
    if condition is None or not cleaned:
        return entry
    settings = _settings(condition.form, cleaned)
    first, field = next(iter(fields_of(condition.form).items()))
    if set(settings) <= {first} and not isinstance(cleaned.get(first), dict):
        return {name: _shown(field, cleaned.get(first))}
    return {name: settings}


def _schedule(schedule: ParsedSchedule, secret_names: set[str]) -> Definition:
    shown = {name: text for name, text in schedule.parameters.items() if name not in secret_names}
    return {**schedule.rule, **({"parameters": shown} if shown else {})}


def _watch(watch: ParsedWatch) -> Definition:
    server = {"server": watch.server} if watch.server else {}
    shown = {key: value for key, value in vars(watch).items() if key != "password"}
    return server | _settings(WatchForm, shown)


def _wait_entry(entry: WaitEntry) -> Definition | str:
    return _wait(entry[0]) if len(entry) == 1 else {"any": [_wait(wait) for wait in entry]}


def _wait(wait: ParsedWait) -> Definition | str:
    if wait.file:
        server = {"server": wait.server} if wait.server else {}
        return {"file": wait.file} | server | _settings(FileWaitForm, vars(wait))
    settings = _settings(TaskWaitForm, vars(wait))
    return settings if len(settings) > 1 else wait.task


def _approval(rule: Definition | None) -> Definition | None:
    return rule and _settings(ApprovalForm, rule)


def _fan_out(fan_out: ParsedFanOut) -> Definition:
    name = "" if fan_out.item_name == fan_out.default_item_name else fan_out.item_name
    return _settings(ForEachForm, vars(fan_out) | {"as": name})
