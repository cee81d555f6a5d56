"""The keys of a task that version 0.1.0 did not have."""

from scheduler_site.definitions.parsing.shapes import Definition
from tasks import plugins

#: These change nothing about what runs, so a worker of 0.1.0 may ignore them.
DESCRIPTIVE_KEYS = frozenset({"expected", "tags"})
BATCH_KEYS = DESCRIPTIVE_KEYS | frozenset(
    {
        *("day_starts", "waits_for", "wait_until", "start_when_ready"),
        *("outputs", "only_if", "for_each", "uses", "approval"),
    }
)


def keys_kept_by_plug_ins(definition: Definition) -> set[str]:
    """A plug-in may have used one of these keys first, for its type or beside it, and keeps it."""
    return {
        key
        for name, action in plugins.actions().items()
        if name in definition
        for key in (name, *action.inline_fields)
        if key in BATCH_KEYS
    }
