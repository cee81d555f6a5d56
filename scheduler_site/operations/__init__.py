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
    "backfill",
    "backfill_times",
    "delete",
    "delete_servers",
    "editing",
    "editing_members",
    "launch",
    "pause",
    "resume",
    "rewind_schedules",
    "run_again",
    "save_entry",
    "save_form",
    "save_server",
    "set_active",
    "set_servers_active",
    "set_standby",
    "skip_next",
    "stop",
    "unpause",
]
