"""A task's definition in words."""

from collections.abc import Iterator
from datetime import time
from typing import Any

from django.utils.text import Truncator, capfirst
from django.utils.translation import gettext as _

from calendars.rules import describe
from scheduler_site.admin.tasks.task_rows import type_label
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.visibility import hides_condition
from scheduler_site.templatetags.screens import clock, duration
from servers.models import Server
from tasks import plugins
from tasks.actions.command import process_setting
from tasks.actions.external import is_external
from tasks.engine.queries import GATE_FIELDS
from tasks.models import FanOut, Parameter, SystemSettings, Task, Watch
from tasks.models.approval import ApprovalRule
from tasks.models.pool import ALL
from tasks.models.project import DEFAULT_PROJECT, Actor
from tasks.values import MASK

#: A label, and its lines.
Fact = tuple[str, list[str]]

_VALUES_SHOWN = 20
_DURATIONS = ("expected", "start_delay", "late_after", "start_within")
#: Shown only where they differ from the default.
_OPTIONS = (
    *("overlap", "priority", "locks", "log", "keep", "repeatable", "run_as", "workers", "run_on"),
    *("missed", "deadline", "pause_after", *_DURATIONS),
)


def facts(task: Task, user: Actor) -> list[Fact]:
    every = [
        *_work(task),
        *_approval(task),
        *_for_each(task),
        *_launch(task),
        *_business_day(task),
        *_conditions(task, user),
        *_reports(task),
        *_options(task),
    ]
    return [(label, lines) for label, lines in every if lines]


def command_of(task: Task) -> str:
    action = plugins.actions().get(task.type)
    return action.summary(task.config | dict.fromkeys(task.config_secrets, MASK)) if action else ""


def parameters(task: Task, user: Actor) -> list[tuple[Parameter, str]]:
    names = LookupContext(user)
    described = []
    for parameter in task.parameters.all():
        written = _(", written as %s") % parameter.format if parameter.format else ""
        described.append((parameter, _value_of(parameter, names) + written))
    return described


def _value_of(parameter: Parameter, names: LookupContext) -> str:
    if parameter.source == Parameter.Source.OUTPUT:
        owner, _dot, output = parameter.text.rpartition(".")
        if names.hides(owner):
            return _("An output of (hidden)")
        return _("The output %(output)s of %(task)s") % {"output": output, "task": owner}
    value = MASK if parameter.holds_secret else parameter.value
    if parameter.source == Parameter.Source.PROPERTY:
        return _("The property %s") % value
    if parameter.source == Parameter.Source.VARIABLE:
        kind = _("A required variable") if parameter.required else _("A variable")
        default = _("%(kind)s, by default %(value)s") % {"kind": kind, "value": value}
        return default if parameter.text else kind
    return value


def _work(task: Task) -> Iterator[Fact]:
    kind = type_label(task.type)
    if task.is_group and task.config.get("mode") == "parallel":
        kind = _("Group: its members run at the same time")
    elif task.is_group and task.config.get("continue_on_error"):
        kind = _("Group: its members run in order, going on after a failure")
    elif task.is_group:
        kind = _("Group: its members run in order, up to the first failure")
    yield _("Type"), [kind]
    named = Server.objects.filter(namings__task=task) if plugins.server_fields_of(task.type) else ()
    servers = dict.fromkeys(filter(None, [task.server, *named]))
    yield _("Server"), [each.name + ("" if each.active else _(" (inactive)")) for each in servers]
    yield _("Becomes"), list(filter(None, [process_setting(task.type, task.config, "become")]))
    if task.project.name != DEFAULT_PROJECT:
        yield _("Project"), [task.project.name]
    yield _("Tags"), [", ".join(task.tags)] if task.tags else []
    timeout = task.timeout
    if timeout is None and not task.is_group:
        timeout = SystemSettings.load().timeout
    yield _("Timeout"), [duration(timeout) if timeout else _("None")]
    if task.retries:
        text = _("%(count)d, %(delay)s apart")
        yield _("Retries"), [text % {"count": task.retries, "delay": duration(task.retry_delay)}]
    yield _("Outputs"), [", ".join(task.outputs)] if task.outputs else []
    yield _("Pools"), [_share_of(pool, share) for pool, share in task.uses.items()]


def _share_of(pool: str, share: int | str) -> str:
    return _("%(share)s of %(pool)s") % {"share": _("All") if share == ALL else share, "pool": pool}


def _approval(task: Task) -> Iterator[Fact]:
    if rule := ApprovalRule.of(task):
        within = [_("Within %s") % duration(rule.within)] if rule.within else []
        yield _("Approval"), [_("By %s") % ", ".join(rule.by), *within]


def _for_each(task: Task) -> Iterator[Fact]:
    if not (fan_out := task.item_name and FanOut.objects.filter(task=task).first()):
        return
    if fan_out.servers:
        items = _("The servers that match %s") % fan_out.servers
    elif fan_out.lines_of:
        items = _("The lines of the parameter %s") % fan_out.lines_of
    else:
        items = ", ".join(Truncator(each).chars(60) for each in fan_out.values[:_VALUES_SHOWN])
        if (more := len(fan_out.values) - _VALUES_SHOWN) > 0:
            items += _(" and %s more") % f"{more:,}"
    terms = [_("As the variable %s") % task.item_name]
    if fan_out.at_once:
        terms.append(_("%d at once") % fan_out.at_once)
    if fan_out.stop_after_failures:
        terms.append(_("until %d have failed") % fan_out.stop_after_failures)
    yield _("For each"), [items, ", ".join(terms)]


def _business_day(task: Task) -> Iterator[Fact]:
    if (starts := task.business_days.starts) != time.min:
        whose = _(", as its project's") if task.day_starts is None else ""
        yield _("Day starts"), [f"{starts:%H:%M} {task.zone}{whose}"]
    if task.wait_until_time is not None:
        yield _("Waits until"), [f"{task.wait_until_time:%H:%M} {task.zone}"]
    elif task.wait_until_seconds is not None:
        yield _("Waits until"), [_("%s after it is due") % duration(task.wait_until_seconds)]


def _launch(task: Task) -> Iterator[Fact]:
    watch = Watch.objects.filter(task=task).select_related("server").first()
    if watch:
        place = f"{watch.server.name}:{watch.path}" if watch.server else watch.path
        yield _("Watches"), [f"{place.rstrip('/')}/{watch.pattern or watch.regex or '*'}"]
        checked = clock(watch.checked_at) if watch.checked_at else _("Not yet")
        yield _("Last check"), list(filter(None, [checked, watch.problem, watch.note]))
    rules = [describe(schedule.rule) for schedule in task.schedules.all()]
    yield (_("Checks") if watch else _("Schedule")), rules
    if rules:
        yield _("Time zone"), [str(task.zone)]
    if task.calendar:
        effect = _("On a closed day: %s") % task.get_on_closed_day_display().lower()
        yield _("Calendar"), [task.calendar.name, effect if task.calendar.active else _("Inactive")]


def _conditions(task: Task, user: Actor) -> Iterator[Fact]:
    names, known = LookupContext(user), plugins.conditions()
    for label, entries in [
        (_("Only if"), task.only_if),
        (_("Pre-conditions"), task.preconditions),
        (_("Checks"), task.postconditions),
    ]:
        yield (
            label,
            [
                known[name].summary(settings) if name in known else name
                for entry in entries
                if not hides_condition(entry, names)
                for name, settings in entry.items()
            ],
        )


def _reports(task: Task) -> Iterator[Fact]:
    own = list(task.reports.prefetch_related("users"))
    lines = []
    for report in own or task.project.default_reports.prefetch_related("users"):
        recipients = ", ".join([*report.to, *(user.username for user in report.users.all())])
        words = {"report": report, "recipients": recipients}
        lines.append(_("%(report)s, to %(recipients)s") % words if recipients else str(report))
        if report.attach:
            lines[-1] += _(", attaching %s") % ", ".join(report.attach)
    yield (_("Reports") if own else _("The project's reports")), lines


def _options(task: Task) -> Iterator[Fact]:
    for name in _OPTIONS:
        field: Any = Task._meta.get_field(name)
        value = getattr(task, name)
        if value == field.get_default() or (name == "overlap" and is_external(task.type)):
            continue
        if field.choices:
            value = dict(field.choices)[value]
        elif name in _DURATIONS:
            value = duration(value)
        elif name == "deadline":
            value = f"{value:%H:%M} {task.zone}"
        elif name == "pause_after":
            value = _("%d failures in a row") % value
        elif value is True:
            value = _("Yes")
        yield capfirst(field.verbose_name), value if isinstance(value, list) else [str(value)]
    for name, gate_field in GATE_FIELDS.items():
        if value := (task.gates or {}).get(name):
            yield str(gate_field.label), [str(gate_field.prepare_value(value))]
