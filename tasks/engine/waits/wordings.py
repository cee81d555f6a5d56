"""The sentences of a wait for a task. `subject` is the waiter, and `path` the awaited task.

`of` is empty, or names the date if that is not the waiter's own.
"""

from django.utils.translation import gettext_noop as _

from tasks.details import Wording
from tasks.details.sentences import HEADING

IS_LIVE = Wording(
    "awaited_live", _("{subject} waits for {path}{of}, which is {status} (execution {execution}).")
)
IS_LOST = Wording(
    "awaited_lost",
    _("{subject} waits for {path}{of}, which is lost and may still run (execution {execution})."),
)
FAILED = Wording(
    "awaited_failed",
    _("{subject} waits for {path}{of}, which failed at {time} (execution {execution})."),
)
DID_NOT_RUN = Wording(
    "awaited_not_run",
    _("{subject} waits for {path}{of}, which was {status} (execution {execution})."),
)
IS_DUE = Wording("awaited_due", _("{subject} waits for {path}{of}, which is due at {time}."))
NOT_LAUNCHED = Wording(
    "awaited_not_launched", _("{subject} waits for {path}, which has not been launched for {date}.")
)
NOT_REACHED = Wording(
    "awaited_not_reached", _("{subject} waits for {path}, which its workflow has not reached.")
)
IS_OFF = Wording("awaited_off", _("{subject} waits for {path}{of}, which is {status}."))
TOO_FEW_FILES = Wording(
    "awaited_files",
    _("{subject} waits for {path}, which has done {done} of {count} files for {date}."),
)
ONE_IS_ENOUGH = Wording("one_is_enough", _("One of these is enough."))
MORE_WAITS = Wording("more_waits", _("Further waits that are not met: {count}."))
SUBJECT = Wording(HEADING, _("{subject}:"))

# Why a waiter was skipped.
NOT_DUE = Wording("awaited_not_due", _("It waits for {path}, which is not due on {date}."))
STEP_ENDED_OTHERWISE = Wording(
    "awaited_step_ended", _("It waits for the step {path}, which {how} (execution {execution}).")
)
NO_FAILURE = Wording("no_failure", _("It runs only if {path} fails, and that did not."))
FOLLOWS_HANDLER = Wording("follows_handler", _("It follows {path}, which was not needed."))

# Notes on a wait that counts as met.
PREVIOUS_UNKNOWN = Wording(
    "previous_unknown", _("Nothing is known of {path} before {date}, so it does not wait for that.")
)
WENT_WITHOUT = Wording("went_without", _("{path} is not due on {date}, so it goes without."))

TIMED_OUT = Wording("wait_timed_out", _("It was still waiting at {time}, its limit."))
STILL_WAITING = Wording("still_waiting", _("Its business day is over, and it is still waiting."))
