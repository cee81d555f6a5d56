"""The sentences of an execution's lifecycle. Each gate keeps its own sentences in its file."""

from django.utils.translation import gettext_noop as _

from tasks.details.sentences import Wording

# Why a step's work was not done. Besides `path`, each has that step's id as `execution`.
STEP_FAILED = Wording("step_failed", _("The step {path} failed."))
STEP_NOT_RUN = Wording("step_not_run", _("The step {path} was {status}."))
MEMBER_NOT_RUN = Wording("member_not_run", _("The member {path} was {status}."))
ITEM_FAILED = Wording("item_failed", _("The item {path} failed."))
ITEM_NOT_RUN = Wording("item_not_run", _("The item {path} was {status}."))

# How a workflow ended otherwise.
MEMBER_WARNED = Wording("member_warned", _("The member {path} ended with a warning."))
MEMBERS_TIMED_OUT = Wording("members_timed_out", _("Its members did not end within its timeout."))
NO_MEMBERS = Wording("no_members", _("It has no members, so it ran nothing of its own."))
MEMBERS_INACTIVE = Wording(
    "members_inactive", _("None of its members ran: each is inactive or deleted.")
)

# Why a step was cancelled.
EARLIER_STEP = Wording("earlier_step", _("The earlier step {path} did not succeed."))
AFTER_HANDLER = Wording("after_handler", _("It comes after {path}, which was not needed."))
TOO_MANY_FAILED = Wording("too_many_failed", _("No further item starts once {count} have failed."))
GROUP_STOPPED = Wording("group_stopped", _("The group was stopped or timed out."))
WORKFLOW_STOPPED = Wording("workflow_stopped", _("The workflow was stopped."))
LINK_LAPSED = Wording(
    "link_lapsed",
    _(
        "Whoever made it a step of this workflow may no longer launch it. "
        "Someone who may must remove the step and add it again."
    ),
)

STOPPED = Wording("stopped", _("Stopped by {by}."))
STOPPED_BY_TIMEOUT = Wording("stopped_by_timeout", _("Stopped by the timeout of {path}."))
SET_OK = Wording("set_ok", _("Set to OK by {by}: {note}"))

RESULT_WAS_LATE = Wording("result_was_late", _("It was lost until this result arrived, late."))
#: `path` names the first step that was not launched.
STEPS_NOT_LAUNCHED = Wording(
    "steps_not_launched", _("Its steps were not launched: resume it to run them.")
)
PARKED = Wording(
    "parked",
    _(
        "What follows its own work cannot be stored yet. The worker's log says why. "
        "That work ended {status}."
    ),
)

STILL_LIVE_WHEN_LATE = Wording("late", _("It was still {status} when it should have ended."))
ENDED_LATE = Wording("ended_late", _("It ended later than it should have."))
DEADLINE_MISSED = Wording("deadline_missed", _("It had not succeeded by its deadline, {time}."))

# Only in the timeline.
ADMITTED = Wording("admitted", _("Nothing holds it back any more."))
LAUNCHED_ANEW = Wording(
    "launched_anew", _("Its workflow goes on, since execution {execution} was set to OK.")
)
ADOPTED = Wording("adopted", _("Its worker had gone, and {worker} took its work over."))
REQUEUED = Wording(
    "requeued",
    _("It was queued again, since {worker} was cut off before the work began. No retry was spent."),
)
PLACE_GIVEN_UP = Wording("place_given_up", _("It gave up its place and its locks."))
ATTEMPT_CORRECTED = Wording(
    "attempt_corrected", _("Attempt {number} was lost until its result arrived now, late.")
)
