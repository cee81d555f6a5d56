"""What differs between two revisions, and between a failure and the last success."""

from dataclasses import dataclass, field
from difflib import unified_diff
from itertools import islice

from django.utils.translation import gettext as _

from scheduler_site.definitions.files import as_yaml
from scheduler_site.definitions.names import Names
from scheduler_site.definitions.visibility import censored
from tasks.models import Execution, Task
from tasks.models.project import Actor
from tasks.models.status import SUCCESSES

#: Comparing takes time that grows with the square of this.
MAX_COMPARED_LINES = 5_000
_TONES = {"+": "good", "-": "bad"}


@dataclass
class Changes:
    success: Execution
    #: What changed, from what, to what.
    values: list[tuple[str, str, str]] = field(default_factory=list)
    diff: list[tuple[str, str]] = field(default_factory=list)


def revision_diff(task: Task, user: Actor, old: int, new: int) -> list[tuple[str, str]]:
    """Lines with their tones. A revision that is not stored counts as empty."""
    stored = dict(task.revisions.filter(number__in=[old, new]).values_list("number", "definition"))
    names = Names(user)
    before, after = (
        as_yaml(censored(stored[number], task, names)).splitlines() if number in stored else []
        for number in (old, new)
    )
    if max(len(before), len(after)) > MAX_COMPARED_LINES:
        return [("plain", _("Over %d lines: too long to compare here.") % MAX_COMPARED_LINES)]
    lines = islice(unified_diff(before, after, lineterm=""), 3, None)
    return [(_TONES.get(line[0], "plain"), "…" if line[0] == "@" else line) for line in lines]


def since_last_success(failure: Execution, user: Actor) -> Changes | None:
    successes = failure.task.executions.light().filter(
        pk__lt=failure.pk, status__in=SUCCESSES, failed_step="", started_at__isnull=False
    )
    success = successes.order_by("-pk").first()
    if success is None:
        return None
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
    changes = Changes(success, [row for row in compared if row[1] != row[2]])
    if success.revision != failure.revision:
        changes.diff = revision_diff(failure.task, user, success.revision, failure.revision)
    return changes
