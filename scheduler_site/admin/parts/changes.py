"""What differs between two revisions, and between a failure and the last success."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from auditlog.models import LogEntry
from django.contrib.contenttypes.models import ContentType
from django.db.models import Model, Q, QuerySet
from django.utils.translation import gettext as _

from scheduler_site.definitions.task.differences import definition_diff, lines_diff
from scheduler_site.templatetags.screens import clock
from servers.models import Server
from tasks import access, plugins
from tasks.engine.queries import typed_at_launch
from tasks.models import Execution, Permission, SqlMaintain, Task
from tasks.models.project import Actor
from tasks.models.status import SUCCESSES
from tasks.output_rights import hide_taken_values


@dataclass
class Differences:
    success: Execution
    #: Each change as (label, old value, new value).
    values: list[tuple[str, str, str]] = field(default_factory=list)
    diff: list[tuple[str, str]] = field(default_factory=list)
    #: Changes whose values cannot be shown, as (label, explanation).
    notes: list[tuple[str, str]] = field(default_factory=list)


def revision_diff(task: Task, user: Actor, old: int, new: int) -> list[tuple[str, str]]:
    """The diff as (tone, line) pairs. A revision that is not stored counts as empty."""
    stored = dict(task.revisions.filter(number__in=[old, new]).values_list("number", "definition"))
    return definition_diff(task, user, stored.get(old), stored.get(new))


def since_last_success(failure: Execution, user: Actor) -> Differences | None:
    successes = failure.task.executions.light().filter(
        pk__lt=failure.pk, status__in=SUCCESSES, failed_step="", started_at__isnull=False
    )
    success = successes.filter(item=failure.item).order_by("-pk").first()
    if success is None:
        return None
    hide_taken_values(user, [success, failure])
    compared = [
        (_("Revision"), str(success.revision), str(failure.revision)),
        (_("Server"), success.server_address, failure.server_address),
        (_("Worker"), success.worker_name, failure.worker_name),
        (_("Run as"), success.run_as, failure.run_as),
        *(
            (
                _("Parameter %s") % name,
                success.parameters.get(name, ""),
                failure.parameters.get(name, ""),
            )
            for name in success.parameters | failure.parameters
        ),
    ]
    changes = Differences(success, [row for row in compared if row[1] != row[2]])
    changes.notes = [*_changed_secrets(success, failure), *_edited_between(success, failure)]
    if success.revision != failure.revision:
        changes.diff = revision_diff(failure.task, user, success.revision, failure.revision)
    changes.diff += _sql_diff(success, failure, user)
    return changes


def _changed_secrets(success: Execution, failure: Execution) -> Iterator[tuple[str, str]]:
    before, after = success.secret_values, failure.secret_values
    if not (shared := before.keys() & after.keys()):
        return
    typed = typed_at_launch(success) | typed_at_launch(failure)
    for name in sorted(shared):
        # A secret typed at launch is not compared. Otherwise anyone who may launch could type a
        # guess, and learn whether it equals the stored secret.
        if not isinstance(after[name], str):
            yield _("Parameter %s") % name, _("A secret from a file is not kept, so not compared.")
        elif name in typed:
            yield _("Parameter %s") % name, _("A secret that was typed is not compared.")
        elif before[name] != after[name]:
            yield _("Parameter %s") % name, _("Its secret value has changed.")


def _edited_between(success: Execution, failure: Execution) -> Iterator[tuple[str, str]]:
    """Edits of the server or SQL maintain. These have no revisions, so the audit log is read."""
    named: list[tuple[str, type[Model], Q]] = []
    used = [failure.server_id, *failure.task.named_servers.values_list("server", flat=True)]
    if server_ids := list(filter(None, used)):
        named.append((_("Server settings"), Server, Q(object_id__in=server_ids)))
    if name := _own_maintain(failure.task):
        named.append((_("SQL maintain"), SqlMaintain, Q(object_repr=name)))
    for label, model, which in named:
        edits = _edits(model, success, failure).filter(which)
        if last := edits.values_list("timestamp", flat=True).last():
            yield label, _("Edited on %s.") % clock(last)


def _sql_diff(success: Execution, failure: Execution, user: Actor) -> list[tuple[str, str]]:
    """Only for those who may edit the task, and so could have `apply` compare the statements."""
    task = failure.task
    if not (name := _own_maintain(task)) or not access.is_granted(task.project, "maintains", name):
        return []
    if not access.projects_where(user, Permission.EDIT).filter(pk=task.project_id).exists():
        return []
    edits = _edits(SqlMaintain, success, failure).filter(object_repr=name, changes__has_key="sql")
    if not (texts := [each["sql"] for each in edits.values_list("changes", flat=True) if each]):
        return []
    lines = lines_diff(texts[0][0].splitlines(), texts[-1][1].splitlines())
    return [("plain", _("SQL maintain %s:") % name), *lines] if lines else []


def _own_maintain(task: Task) -> str | None:
    """The name of its maintain, unless another application holds that."""
    return None if task.runs_on_server else plugins.maintain_named_by(task.type, task.config)


def _edits(model: type[Model], success: Execution, failure: Execution) -> QuerySet[LogEntry]:
    """The audit log's entries between the starts of the two, oldest first."""
    entries: QuerySet[LogEntry] = LogEntry.objects.filter(
        content_type=ContentType.objects.get_for_model(model),
        timestamp__range=[run.attempt_started_at or run.finished_at for run in (success, failure)],
        additional_data__action__in=["create", "update", "delete"],
    )
    return entries.order_by("timestamp", "pk")
