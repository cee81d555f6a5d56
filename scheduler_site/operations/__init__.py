"""What the pages, the API and the commands call to act. Each checks rights and is audited."""

from scheduler_site.operations.accounts import changing, delete_accounts, delete_roles
from scheduler_site.operations.acknowledging import (
    acknowledge_execution,
    unacknowledge,
    unacknowledge_execution,
)
from scheduler_site.operations.administration import (
    delete_servers,
    editing,
    editing_members,
    save_entry,
    save_form,
    set_servers_active,
)
from scheduler_site.operations.approvals import approval_request, approve, reject
from scheduler_site.operations.calendars import (
    add_dates,
    add_open_dates,
    delete_calendars,
    remove_dates,
    save_calendar,
    set_calendars_active,
)
from scheduler_site.operations.connections import check, forget_host_key, send_mail
from scheduler_site.operations.executions import (
    backfill,
    backfill_survey,
    backfill_times,
    launch,
    resume,
    run_again,
    stop,
)
from scheduler_site.operations.holds import force, hold, release, skip, unskip
from scheduler_site.operations.launch_receipts import launch_with_receipt, stop_with_receipt
from scheduler_site.operations.notes import note
from scheduler_site.operations.outbox import acknowledge_reports, give_up_messages, retry_messages
from scheduler_site.operations.projects import delete_projects, why_it_stays
from scheduler_site.operations.receipts import Receipt
from scheduler_site.operations.repairs import rerun, resume_from, set_ok
from scheduler_site.operations.reverting import revert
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
    "Receipt",
    "acknowledge",
    "acknowledge_execution",
    "acknowledge_reports",
    "add_dates",
    "add_open_dates",
    "approval_request",
    "approve",
    "backfill",
    "backfill_survey",
    "backfill_times",
    "changing",
    "check",
    "delete",
    "delete_accounts",
    "delete_calendars",
    "delete_projects",
    "delete_roles",
    "delete_servers",
    "editing",
    "editing_members",
    "force",
    "forget_host_key",
    "give_up_messages",
    "hold",
    "launch",
    "launch_with_receipt",
    "note",
    "pause",
    "reject",
    "release",
    "remove_dates",
    "rerun",
    "resume",
    "resume_from",
    "retry_messages",
    "revert",
    "rewind_schedules",
    "run_again",
    "save_calendar",
    "save_entry",
    "save_form",
    "send_mail",
    "set_active",
    "set_calendars_active",
    "set_ok",
    "set_servers_active",
    "set_standby",
    "skip",
    "skip_next",
    "stop",
    "stop_with_receipt",
    "unacknowledge",
    "unacknowledge_execution",
    "unpause",
    "unskip",
    "why_it_stays",
]
