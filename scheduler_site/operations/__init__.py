"""What every door calls to act: each checks the user's rights and writes the audit log."""

from scheduler_site.operations.administration import (
    delete_servers,
    editing,
    editing_members,
    save_entry,
    save_form,
    save_server,
    set_servers_active,
)
from scheduler_site.operations.calendars import (
    add_dates,
    delete_calendars,
    remove_dates,
    save_calendar,
    set_calendars_active,
)
from scheduler_site.operations.executions import (
    backfill,
    backfill_times,
    launch,
    resume,
    run_again,
    stop,
)
from scheduler_site.operations.tasks import (
    acknowledge,
    delete,
    pause,
    rewind_schedules,
    set_active,
    set_standby,
    skip_next,
    unpause,
)

__all__ = [
    "acknowledge",
    "add_dates",
    "backfill",
    "backfill_times",
    "delete",
    "delete_calendars",
    "delete_servers",
    "editing",
    "editing_members",
    "launch",
    "pause",
    "remove_dates",
    "resume",
    "rewind_schedules",
    "run_again",
    "save_calendar",
    "save_entry",
    "save_form",
    "save_server",
    "set_active",
    "set_calendars_active",
    "set_servers_active",
    "set_standby",
    "skip_next",
    "stop",
    "unpause",
]
