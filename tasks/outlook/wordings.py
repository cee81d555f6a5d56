"""The sentences on a deadline at risk. Every process loads them, so this imports no simulator."""

from functools import partial

from django.utils.translation import gettext_noop as _

from tasks.details import Wording

ENDS_LATE = Wording(
    "risk_ends_late",
    _("It is expected to end at {end}, about {length} after its deadline, {time}."),
)
IF_PUT_RIGHT = Wording(
    "risk_if_put_right",
    _("If that is put right now, it is expected to end at {end}. Its deadline is {time}."),
)
ENDS_NARROWLY = Wording(
    "risk_ends_narrowly",
    _("It is expected to end at {end}, which leaves almost no time before its deadline, {time}."),
)
NEVER_ENDS = Wording("risk_never_ends", _("It is not expected to succeed by its deadline, {time}."))
CRITICAL_PATH = Wording("risk_path", _("The critical path is {chain}."))
END_OF_PATH = Wording("risk_end_of_path", _("The critical path ends with {chain}."))

#: Said instead of a cause, which would tell how another project's task is doing.
_wording = partial(Wording, if_hidden=_("Work of another project holds it up."))

# Each is also read as a clause after "because", so it begins with the task's name.
FAILED = _wording("risk_failed", _("{subject} failed."))
DID_NOT_RUN = _wording("risk_not_run", _("{subject} was {status}."))
WOULD_FAIL = _wording("risk_would_fail", _("{subject} would fail."))
WOULD_TAKE_LONGER = _wording("risk_would_take_longer", _("{subject} would take {length} longer."))
WILL_TIME_OUT = _wording("risk_times_out", _("{subject} is expected to time out."))
IS_PAUSED = _wording("risk_paused", _("{subject} is paused."))
WILL_NOT_RUN = _wording("risk_will_not_run", _("{subject} is not expected to run."))
TOOK_LONGER = _wording("risk_took_longer", _("{subject} took {length} longer than usual."))
IS_OVERRUNNING = _wording("risk_overrunning", _("{subject} is running {length} longer than usual."))
STARTED_LATE = _wording("risk_started_late", _("{subject} started late."))
REPAIRED = _wording("risk_repaired", _("{subject} started late, as a repair."))
HAS_NOT_STARTED = _wording("risk_not_started", _("{subject} has not started yet."))
USUAL_LENGTH = _wording("risk_usual_length", _("{subject} alone takes about {length}."))
BY_GATE = {
    "slot": _wording("risk_slot", _("{subject} waits for a free slot.")),
    "locks": _wording("risk_lock", _("{subject} waits for a lock.")),
    "pools": _wording("risk_pool", _("{subject} waits for a pool.")),
    "overlap": _wording("risk_overlap", _("{subject} waits for its own earlier run.")),
    "maintenance": _wording("risk_maintenance", _("{subject} waits for maintenance to end.")),
    "file": _wording("risk_file", _("{subject} waits for a file.")),
    "ping": _wording("risk_ping", _("{subject} waits for a ping.")),
    "hold": _wording("risk_hold", _("{subject} is on hold.")),
    "approval": _wording("risk_approval", _("{subject} waits for approval.")),
}
