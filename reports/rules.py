"""Reports as a definition gives them. A *rule* is one report as a normalised dict, by names.

    choices = Choices(project, user)          # share it among a project's tasks
    stored = stored_rules(tasks)              # {task or project: [rule]}, in a few queries
    rules = clean_reports(definition["reports"], choices, stored.get(task, []))
    if rules != stored.get(task, []):
        replace_reports({task: rules})        # in the transaction, once servers and tasks are saved

A rule holds its secret, `url`: show, export or audit only `without_secrets(rule)`, or
`report_definition(report)`. The caller turns `{env: NAME}` into text for the `SECRET_KEYS`.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from calendars.durations import parse_seconds
from dueline.signatures import BOOLEANS
from reports.choices import Choices
from reports.forms import DEFAULT_WHEN, FIELDS_BY_TYPE, ReportForm, normalised
from reports.models import Report
from servers.models import Server
from tasks.db import bulk
from tasks.models import Project, Task

ReportDefinition = dict[str, Any]
Owner = Task | Project

REPORT_KEYS = tuple(ReportForm.base_fields)
SECRET_KEYS = ("url",)
MAX_REPORTS = 100

_LISTS = ("when", "to", "users", "attach")


def clean_report(
    data: Mapping[str, Any], choices: Choices, stored: ReportDefinition | None = None
) -> ReportDefinition:
    """Validate one report. Scalars may be text or native; errors are keyed by the report's keys."""
    form = ReportForm(_form_data(data), choices=choices, stored=stored)
    if not form.is_valid():
        raise ValidationError(form.errors.as_data())
    return form.rule()


def clean_reports(
    items: Sequence[Any], choices: Choices, stored: Sequence[ReportDefinition] = ()
) -> list[ReportDefinition]:
    """Validate a list. Errors are keyed by path: "2" is the third report, and "2.to" its `to`."""
    if len(items) > MAX_REPORTS:
        raise ValidationError({str(MAX_REPORTS): _("At most %d reports fit.") % MAX_REPORTS})
    rules, problems = [], {}
    users = [name for rule in stored for name in rule.get("users", ())]
    urls = _stored_urls(items, choices, stored)
    for index, item in enumerate(items):
        if not isinstance(item, Mapping):
            problems[str(index)] = [_("A report is a mapping with a `type`.")]
            continue
        try:
            rules.append(clean_report(item, choices, {"users": users, "url": urls.get(index, "")}))
        except ValidationError as error:
            problems |= {f"{index}.{key}": texts for key, texts in error.message_dict.items()}
    if problems:
        raise ValidationError(problems)
    return rules


def _stored_urls(
    items: Sequence[Any], choices: Choices, stored: Sequence[ReportDefinition]
) -> dict[int, str]:
    """The stored URL of each notify report, by index.

    Reports have no names, so one is known by its URL, else by its other keys, else by its order.
    Where that could send a message to the wrong place, the URL must be given again.
    """
    left = [rule for rule in stored if rule["type"] == Report.Type.NOTIFY]
    urls: dict[int, str] = {}
    lacking: dict[int, ReportDefinition] = {}
    for index, item in enumerate(items if left else ()):
        if not isinstance(item, Mapping) or _word(item.get("type")) != Report.Type.NOTIFY:
            continue
        if same := [rule for rule in stored if item.get("url") == rule.get("url", False)]:
            urls[index] = same[0]["url"]
            left = [rule for rule in left if rule["url"] != urls[index]]
        elif not item.get("url"):
            try:
                lacking[index] = without_secrets(clean_report(item, choices, {"url": "kept"}))
            except ValidationError:
                urls[index] = "kept"
    for shown in list(lacking.values()):
        indexes = [index for index, other in lacking.items() if other == shown]
        twins = [rule for rule in left if without_secrets(rule) == shown]
        if len(indexes) == len(twins):
            for index, twin in zip(indexes, twins, strict=True):
                urls[index] = twin["url"]
                left.remove(twin)
                del lacking[index]
    if len(lacking) == len(left):
        urls |= {index: rule["url"] for index, rule in zip(lacking, left, strict=True)}
    return urls


def _word(value: object) -> str:
    return str(value).strip().lower()


def _form_data(data: Mapping[str, Any]) -> dict[str, Any]:
    given = {key: value for key, value in data.items() if value not in (None, "")}
    kind = _word(given.get("type"))
    if kind not in FIELDS_BY_TYPE:
        raise ValidationError({"type": _("The type is one of %s.") % ", ".join(FIELDS_BY_TYPE)})
    values, problems = {"when": DEFAULT_WHEN}, {}
    for key, value in given.items():
        try:
            values[key] = _form_value(kind, key, value)
        except ValidationError as error:
            problems[str(key)] = error
    if problems:
        raise ValidationError(problems)
    return values | {"type": kind}


def _form_value(kind: str, key: str, value: Any) -> Any:
    if key not in REPORT_KEYS:
        nearest = get_close_matches(str(key), REPORT_KEYS, n=1, cutoff=0)[0]
        raise ValidationError(_("Unknown key. The nearest is `%s`.") % nearest)
    if key not in FIELDS_BY_TYPE[kind] and value not in ([], False):
        raise ValidationError(_("A report of type %s does not take this key.") % kind)
    parts = value if key in _LISTS and isinstance(value, list | tuple) else [value]
    if not all(isinstance(part, str | int | float) for part in parts):
        raise ValidationError(_("Give a list of words.") if key in _LISTS else _("Give one value."))
    if key == "attach" or (key == "users" and parts is value):
        return [str(name) for name in parts]
    if key in _LISTS:
        words = [word for part in parts for word in re.findall(r"[^\s,;]+", str(part))]
        return [word.lower() for word in words] if key == "when" else words
    if key == "attach_result":
        if _word(value) not in BOOLEANS:
            raise ValidationError(_("Give true or false."))
        return BOOLEANS[_word(value)]
    return value


def without_secrets(rule: ReportDefinition) -> ReportDefinition:
    return {key: value for key, value in rule.items() if key not in SECRET_KEYS}


def rule_of(report: Report) -> ReportDefinition:
    values = {key: getattr(report, key) for key in REPORT_KEYS}
    values["server"] = report.server.name if report.server else ""
    values["users"] = [user.username for user in report.users.all()]
    return normalised(values)


def report_definition(report: Report) -> ReportDefinition:
    return without_secrets(rule_of(report))


def stored_rules(owners: Iterable[Owner]) -> dict[Owner, list[ReportDefinition]]:
    """The rules of each owner. Owners that have no reports, or are not saved yet, are left out."""
    saved: dict[object, Owner] = {(type(owner), owner.pk): owner for owner in owners if owner.pk}
    rules = defaultdict(list)
    for reports in _reports_of(list(saved.values())):
        for report in reports.select_related("server").prefetch_related("users"):
            key = (Task, report.task_id) if report.task_id else (Project, report.project_id)
            rules[saved[key]].append(rule_of(report))
    return dict(rules)


def replace_reports(rules: Mapping[Owner, Sequence[ReportDefinition]]) -> None:
    """Give each task or project exactly these clean rules. Call it inside a transaction."""
    for reports in _reports_of(list(rules)):
        reports.delete()
    _note_who_attaches(rules)
    placed = [(owner, *pair) for owner in rules for pair in enumerate(rules[owner])]
    if not placed:
        return
    servers = dict(Server.objects.values_list("name", "pk"))
    users = dict(User.objects.values_list("username", "pk"))
    created = Report.objects.bulk_create(
        Report(
            task=owner if isinstance(owner, Task) else None,
            project=owner if isinstance(owner, Project) else None,
            position=position,
            server_id=servers[rule["server"]] if "server" in rule else None,
            after=parse_seconds(rule["after"]) if "after" in rule else None,
            **{key: rule[key] for key in rule.keys() - {"server", "users", "after"}},
        )
        for owner, position, rule in placed
    )
    # Read back, because before SQLite 3.35 `bulk_create` does not give the rows their ids.
    ids: dict[tuple[int | None, int | None, int], int] = {
        (task, project, position): pk
        for reports in _reports_of(list(rules))
        for task, project, position, pk in reports.values_list("task", "project", "position", "pk")
    }
    recipient = Report.users.through
    recipient.objects.bulk_create(
        recipient(report_id=ids[report.task_id, report.project_id, position], user_id=users[name])
        for report, (_owner, position, rule) in zip(created, placed, strict=True)
        for name in rule.get("users", ())
    )


def _note_who_attaches(rules: Mapping[Owner, Sequence[ReportDefinition]]) -> None:
    ids = defaultdict(list)
    for owner, its in rules.items():
        owner.attaches_files = any(rule.get("attach") for rule in its)
        ids[type(owner), owner.attaches_files].append(owner.pk)
    for (model, attaches), some in ids.items():
        outdated = model.with_deleted.exclude(attaches_files=attaches)
        for batch in bulk.batches(some):
            outdated.filter(pk__in=batch).update(attaches_files=attaches)


def _reports_of(owners: list[Owner]) -> Iterable[QuerySet[Report]]:
    for model, field in [(Task, "task__in"), (Project, "project__in")]:
        ids = [owner.pk for owner in owners if isinstance(owner, model)]
        for batch in bulk.batches(ids):
            yield Report.objects.filter(**{field: batch})
