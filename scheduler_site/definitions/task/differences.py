"""The difference between two definitions of a task, as a reader may see it."""

from difflib import unified_diff
from itertools import islice

from django.utils.translation import gettext as _

from scheduler_site.definitions.parsing.files import as_yaml
from scheduler_site.definitions.parsing.shapes import Definition
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.visibility import censored
from tasks.models import Task
from tasks.models.project import Actor

#: The time that a diff takes grows with the square of the number of lines.
MAX_COMPARED_LINES = 5_000
_TONES = {"+": "good", "-": "bad"}


def definition_diff(
    task: Task, user: Actor, old: Definition | None, new: Definition | None
) -> list[tuple[str, str]]:
    """The diff as (tone, line) pairs. None counts as empty."""
    names = LookupContext(user)
    before, after = (
        as_yaml(censored(each, task, names)).splitlines() if each else [] for each in (old, new)
    )
    return lines_diff(before, after)


def lines_diff(before: list[str], after: list[str]) -> list[tuple[str, str]]:
    if max(len(before), len(after)) > MAX_COMPARED_LINES:
        return [("plain", _("Over %d lines: too long to compare here.") % MAX_COMPARED_LINES)]
    lines = islice(unified_diff(before, after, lineterm=""), 3, None)
    return [(_TONES.get(line[0], "plain"), "…" if line[0] == "@" else line) for line in lines]
