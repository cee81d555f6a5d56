"""What saving a parsed task would change, compared with the stored one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.utils.translation import gettext as _

from scheduler_site import audit
from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.shapes import Definition
from scheduler_site.definitions.task.export import definition_of, secrets_of
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.parsed import ParsedTask
from scheduler_site.definitions.task.stored import StoredTask
from scheduler_site.definitions.task.visibility import censored

Difference = dict[str, tuple[Any, Any]]


@dataclass
class TaskChange:
    parsed: ParsedTask
    stored: StoredTask | None
    place: ErrorPath
    definition: Definition
    #: Empty if nothing changes. It says which secrets change, and never to what.
    difference: Difference

    @cached_property
    def keys(self) -> set[str]:
        """The definition's keys under which something changes."""
        return {key.partition(".")[0] for key in self.difference}

    def difference_as_seen_by(self, names: LookupContext) -> Difference:
        if names.is_administrator or not self.stored:
            return self.difference
        before = censored(definition_of(self.stored), self.stored.row, names)
        after = censored(self.definition, self.stored.row, names)
        secrets = {key: change for key, change in self.difference.items() if "." in key}
        return audit.difference(before, after) | secrets


def compare(parsed: ParsedTask, stored: StoredTask | None, place: ErrorPath) -> TaskChange:
    definition = definition_of(parsed)
    difference = audit.difference(definition_of(stored) if stored else {}, definition)
    difference |= secret_difference(secrets_of(stored) if stored else {}, secrets_of(parsed))
    difference |= _repointed_waits(stored, parsed) if stored else {}
    return TaskChange(parsed, stored, place, definition, difference)


def _repointed_waits(stored: StoredTask, parsed: ParsedTask) -> Difference:
    """A new task has the name of a deleted one, so a wait changes though its text does not."""
    deleted = {wait.task for wait in stored.all_waits if wait.deleted_id}
    return {
        f"waits_for.{wait.task}": (_("(the deleted task)"), _("(the new task of this name)"))
        for wait in parsed.all_waits
        if wait.task in deleted and not wait.deleted_id
    }


def secret_difference(before: dict[str, str], after: dict[str, str]) -> Difference:
    return dict.fromkeys(audit.difference(before, after), audit.SECRET_CHANGED)
