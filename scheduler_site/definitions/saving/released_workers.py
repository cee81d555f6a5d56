"""A worker of 0.1.0 may still be draining, and would run a task as if it lacked the newer keys."""

from collections.abc import Iterator, Sequence

from django.utils.translation import gettext as _

from scheduler_site.definitions.parsing.errors import Path
from scheduler_site.definitions.parsing.secrets import is_in_file
from scheduler_site.definitions.parsing.shapes import Definition, listed
from scheduler_site.definitions.saving.change import TaskChange
from scheduler_site.definitions.task.batch_keys import (
    BATCH_KEYS,
    DESCRIPTIVE_KEYS,
    keys_kept_by_plug_ins,
)
from tasks import liveness, plugins
from tasks.actions.command import process_setting
from tasks.actions.external import is_external
from tasks.models import Parameter

_NEWER_VALUES = (("type", "database"), ("transaction", False))


def why_it_must_wait() -> str:
    """Why none of the newer keys can be set now. Empty if they can."""
    workers = [worker.name for worker in liveness.released_workers()]
    text = _("A worker of Dueline 0.1.0 would ignore this. Stop or upgrade it first: %s.")
    return text % listed(workers) if workers else ""


def check_workers(changes: Sequence[TaskChange]) -> None:
    places = [change.place.at(*path) for change in changes for path in _newly_set(change)]
    if places and (refusal := why_it_must_wait()):
        for place in places:
            place.refuse(refusal)


def refusals_of_entry(before: Definition, after: Definition) -> dict[Path, str]:
    """For a server, a property, an SQL maintain or a project. `before` is empty for a new one."""
    paths = sorted(set(_newer_keys(after)) - set(_newer_keys(before)))
    return dict.fromkeys(paths, refusal) if paths and (refusal := why_it_must_wait()) else {}


def _newer_keys(entry: Definition) -> Iterator[Path]:
    for key, value in entry.items():
        if key == "via" or is_in_file(value) or (key, value) in _NEWER_VALUES:
            yield (key,)
    for position, rule in enumerate(entry.get("reports", ())):
        if "attach" in rule:
            yield "reports", position, "attach"


def _newly_set(change: TaskChange) -> Iterator[Path]:
    parsed, stored = change.parsed, change.stored
    if keys := change.keys & (BATCH_KEYS - DESCRIPTIVE_KEYS) & change.definition.keys():
        yield from ((key,) for key in sorted(keys - keys_kept_by_plug_ins(change.definition)))
    is_newer_type = is_external(parsed.type) or plugins.server_fields_of(parsed.type)
    if is_newer_type and not (stored and stored.type == parsed.type):
        yield (parsed.type,)
    for position, parameter in enumerate(parsed.parameters):
        is_output = parameter.source == Parameter.Source.OUTPUT
        newer = {"source": is_output, "format": parameter.format, "required": parameter.required}
        if any(newer.values()) and not (stored and parameter in stored.parameters):
            yield "parameters", position, next(key for key, is_set in newer.items() if is_set)
    if process_setting(parsed.type, parsed.config, "become") and "become" in change.keys:
        yield ("become",)
    for position, rule in enumerate(parsed.reports):
        if "attach" in rule and not (stored and rule in stored.reports):
            yield "reports", position, "attach"
    before = stored.watch.date_in_name if stored and stored.watch else ""
    if parsed.watch and parsed.watch.date_in_name not in ("", before):
        yield "watch", "date_in_name"
