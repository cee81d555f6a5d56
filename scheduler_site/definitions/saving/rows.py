"""The unsaved rows that store a change of a task.

Making models is slow, so they are made before the engine's lock is taken.
"""

from dataclasses import asdict
from datetime import time

from scheduler_site import audit
from scheduler_site.definitions.saving.approval_rules import changes_work
from scheduler_site.definitions.saving.change import TaskChange
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.parsed import ParsedFanOut, ParsedWait, ParsedWatch
from tasks import plugins
from tasks.access import name_of
from tasks.models import FanOut, Parameter, Revision, Schedule, Task, Wait, Watch


class TaskRows:
    """Writing gives `task` its id and revision, and then hands those to the other rows."""

    def __init__(
        self, change: TaskChange, names: LookupContext, only_follows: bool = False
    ) -> None:
        """`only_follows` is for a change that merely follows that of something else."""
        self.change, self.stored = change, change.stored
        parsed = change.parsed
        self.task = Task(
            **parsed.options,
            gates=parsed.gates or None,
            project=names.projects[parsed.project],
            type=parsed.type,
            config=parsed.config,
            config_secrets=parsed.config_secrets,
            server=names.server_named(parsed.server),
            calendar=names.calendar_named(parsed.calendar),
            launch=parsed.launch,
            preconditions=parsed.preconditions,
            postconditions=parsed.postconditions,
            only_if=parsed.only_if,
            item_name=parsed.fan_out.item_name if parsed.fan_out else "",
            has_needs=bool(parsed.waits or parsed.output_readers),
            wait_until_time=parsed.wait_until if isinstance(parsed.wait_until, time) else None,
            wait_until_seconds=parsed.wait_until if isinstance(parsed.wait_until, int) else None,
        )
        # Parameters and schedules that do not change are not written, so they need no rows.
        self.parameters = [
            Parameter(position=position, **vars(each))
            for position, each in enumerate(parsed.parameters)
            if "parameters" in change.keys
        ]
        #: Only for a stored task. The engine makes the schedules of a new one.
        self.schedules = [
            Schedule(pk=each.stored_id, rule=each.rule, parameters=each.parameters)
            for each in parsed.schedules
            if change.stored and "schedules" in change.keys
        ]
        self.watch = watch_row(parsed.watch, names) if parsed.watch else None
        #: Writing looks up the ids of the awaited tasks, which the same file may create.
        self.waits = [
            (wait, _wait_row(wait, position, names))
            for position, entry in enumerate(parsed.waits)
            for wait in entry
            if "waits_for" in change.keys
        ]
        self.named_servers = {
            key: names.servers[name]
            for key, name in plugins.servers_named_by(parsed.type, parsed.config).items()
            if name in names.servers
        }
        self.fan_out = _fan_out_row(parsed.fan_out) if parsed.fan_out else None
        self.revision = Revision(
            definition=change.definition,
            author=name_of(names.user),
            changes_work=not only_follows and changes_work(change),
        )
        action = "update" if change.stored else "create"
        self.audit_entry = audit.entry(names.user, action, self.task, change.difference)


def watch_row(watch: ParsedWatch, names: LookupContext) -> Watch:
    return Watch(**asdict(watch) | {"server": names.server_named(watch.server)})


def _wait_row(wait: ParsedWait, entry: int, names: LookupContext) -> Wait:
    keys = ("ends", "date", "if_not_due", "count", "file", "settle")
    settings = {key: getattr(wait, key) for key in keys}
    return Wait(entry=entry, server=names.server_named(wait.server), **settings)


def _fan_out_row(fan_out: ParsedFanOut) -> FanOut:
    return FanOut(**{key: value for key, value in vars(fan_out).items() if key != "item_name"})
