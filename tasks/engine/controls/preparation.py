"""Adds to a task's spec what differs between its executions: its server, and the calendar.

It also has approvals checked. Attempts that need none of these cost no query, or one if they are
steps or maintains.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from servers.models import Server
from tasks import access, plugins
from tasks.engine.controls import approvals
from tasks.engine.controls.chosen_databases import with_chosen_databases
from tasks.engine.days import workdays
from tasks.engine.days.inherited_calendars import calendars_of
from tasks.engine.specs import becoming, server_spec
from tasks.models import Execution, Project
from tasks.runtime.spec import ClaimedAttempt, RunSpec


def prepare(
    claimed: Sequence[Execution], specs: Mapping[int, RunSpec]
) -> list[tuple[ClaimedAttempt, RunSpec]]:
    """Each claimed attempt, with the spec to run it by. `specs` are by task.

    One whose approval no longer covers what it would run is left out, and is queued again. So is
    one that turns out to need a database server which is in maintenance.
    """
    pairs = [(ClaimedAttempt.of(row), specs[row.task_id]) for row in claimed]
    if guarded := [row for row in claimed if _needs_approval(row, specs[row.task_id])]:
        checked = dict.fromkeys(row.pk for row in guarded) | approvals.check_claimed(guarded)
        pairs = [(each, own) for each, spec in pairs if (own := checked.get(each.pk, spec))]
    if members := approvals.check_members(claimed):
        pairs = [(each, _as_member(spec, members.get(each.pk))) for each, spec in pairs]
    calendars = calendars_of([attempt.pk for attempt, spec in pairs if _counts_days(attempt, spec)])
    items = _for_items([(attempt, spec) for attempt, spec in pairs if attempt.item is not None])
    prepared = []
    for attempt, shared in pairs:
        spec = items.get(attempt.pk, shared)
        if attempt.pk in calendars:
            spec = replace(spec, calendar=calendars[attempt.pk])
        prepared.append((attempt, spec))
    return with_chosen_databases(prepared)


def _needs_approval(claimed: Execution, spec: RunSpec) -> bool:
    return spec.task.needs_approval and "own" not in claimed.resume_plan


def _as_member(own: RunSpec, covered: RunSpec | None) -> RunSpec:
    """A member with an approval of its own needs both that and its group's."""
    if covered is None or (own.task.needs_approval and not covered.refusal):
        return own
    return covered


def _counts_days(attempt: ClaimedAttempt, spec: RunSpec) -> bool:
    task = spec.task
    names = (
        name
        for entries in (task.only_if, task.preconditions, task.postconditions)
        for entry in entries
        for name in entry
    )
    conditions = filter(None, (plugins.conditions().get(name) for name in names))
    return any(each.needs_calendar for each in conditions) or workdays.are_counted(attempt, spec)


def _for_items(items: Sequence[tuple[ClaimedAttempt, RunSpec]]) -> dict[int, RunSpec]:
    if not items:
        return {}
    # The parent of items that are servers records their pattern as its address.
    rows = Execution.objects.filter(pk__in=[attempt.pk for attempt, _spec in items])
    named_servers = rows.filter(parent__server_id=None, parent__server_address__gt="")
    are_servers = set(named_servers.values_list("pk", flat=True))
    specs = {}
    for attempt, spec in items:
        fan_out = spec.task.fan_out
        if fan_out and fan_out.servers:
            specs[attempt.pk] = _on_server(attempt.item or "", fan_out.servers, spec)
        elif not fan_out or attempt.pk in are_servers:
            refusal = "An edit has removed the for_each that this item is of. Nothing was run."
            specs[attempt.pk] = replace(spec, server=None, refusal=refusal)
    return specs


def _on_server(name: str, pattern: str, spec: RunSpec) -> RunSpec:
    server = Server.objects.filter(name=name, type="ssh").first()
    project = Project.objects.filter(name=spec.task.project).first()
    if not (server and project and fnmatchcase(name, pattern)):
        refusal = f"{name} is no longer one of the task's SSH servers. Nothing was run."
        return replace(spec, server=None, refusal=refusal)
    is_granted = access.granted_servers(project).filter(pk=server.pk).exists()
    return replace(spec, server=becoming(server_spec(server, project, is_granted), spec.task))
