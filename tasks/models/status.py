"""The words for where an execution stands and how it came about."""

from django.db import models
from django.utils.translation import gettext_lazy as _


class Status(models.TextChoices):
    QUEUED = "queued", _("Queued")
    RUNNING = "running", _("Running")
    WAITING = "waiting", _("Waiting")
    OK = "ok", _("OK")
    WARNING = "warning", _("Warning")
    ERROR = "error", _("Error")
    TIMEOUT = "timeout", _("Timeout")
    STOPPED = "stopped", _("Stopped")
    SKIPPED = "skipped", _("Skipped")
    LOST = "lost", _("Lost")


LIVE = (Status.QUEUED, Status.RUNNING, Status.WAITING)
SUCCESSES = (Status.OK, Status.WARNING)
FAILURES = (Status.ERROR, Status.TIMEOUT, Status.LOST)
#: How an attempt can end, and how a workflow can.
_RESULTS = (*SUCCESSES, Status.ERROR, Status.TIMEOUT, Status.STOPPED, Status.SKIPPED)

#: Every change of status that the engine may make. docs/architecture.md says what causes each.
TRANSITIONS: dict[str, tuple[str, ...]] = {
    # A repeat that is given up ends as its last attempt did, and a late result can make that `ok`.
    Status.QUEUED: (Status.RUNNING, Status.LOST, *_RESULTS),
    Status.RUNNING: (Status.QUEUED, Status.WAITING, Status.LOST, *_RESULTS),
    Status.WAITING: (Status.QUEUED, Status.RUNNING, *_RESULTS),
    Status.LOST: _RESULTS,
    Status.TIMEOUT: (Status.QUEUED,),
}


class Reason(models.TextChoices):
    """Why an execution was skipped."""

    HOLIDAY = "holiday", _("Holiday")
    MISSED = "missed", _("Missed")
    OVERLAP = "overlap", _("Still running")
    NO_SLOT = "no_slot", _("No free slot")
    CONDITION = "condition", _("Condition not met")
    PAUSED = "paused", _("Paused")
    INACTIVE = "inactive", _("Inactive")
    DEPENDENCY = "dependency", _("Earlier step")
    NOT_NEEDED = "not_needed", _("Not needed")


#: Skips that nobody asked for, and that raise the `missed` event.
MISSES = (Reason.MISSED, Reason.NO_SLOT, Reason.CONDITION)


class Trigger(models.TextChoices):
    SCHEDULE = "schedule", _("Schedule")
    CATCH_UP = "catch_up", _("Catch-up")
    FILE = "file", _("File")
    MANUAL = "manual", _("Manual")
    BACKFILL = "backfill", _("Backfill")
    RESUME = "resume", _("Resume")
    PARENT = "parent", _("Workflow")
    READY = "ready", _("When ready")
    PING = "ping", _("Ping")


class Purpose(models.TextChoices):
    """Why an execution was launched for a due time or a date other than the present one."""

    BACKFILL = "backfill"
    #: A Run again, a Resume, a launch for a given date, or a file that is named for a past date.
    REPAIR = "repair"


class Variant(models.TextChoices):
    """What an execution stands for, if that is not simply its due time.

    Where schedules share a due time and differ in their values, the later ones are "2", "3"...
    """

    #: A launch by hand that stands for no due time of a schedule.
    BY_HAND = "hand"
    #: The one launch of a date by `start_when_ready`.
    READY = "ready"
    FILE = "file"
    #: A watch's own record, such as a folder that could not be checked.
    CHECK = "check"


class Phase(models.TextChoices):
    WAIT = "wait", _("Wait")
    #: Someone has skipped its task for its date.
    SKIP = "skip", _("Skip")
    ONLY_IF = "only_if", _("Only if")
    #: A result with this phase asks for the execution's items to be launched.
    FOR_EACH = "for_each", _("For each")
    PRECONDITION = "precondition", _("Pre-condition")
    EXECUTE = "execute", _("Execute")
    POSTCONDITION = "postcondition", _("Post-condition")


#: Own work that is skipped in one of these phases was not needed, and its dependencies still run.
NOT_NEEDED_PHASES = (Phase.SKIP, Phase.ONLY_IF, Phase.FOR_EACH)
