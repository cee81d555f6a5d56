"""The type `external`: a job that something else runs, and that reports by pings.

No worker claims its work. `tasks/engine/planning/pings.py` starts and ends its executions.
"""

from datetime import timedelta

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _

from calendars.durations import DurationField, format_seconds
from dueline import Action, Context, Failure, Outcome
from dueline.action import Settings
from tasks import plugins

EXTERNAL = "external"
DEFAULT_GRACE_SECONDS = 15 * 60
MAX_GRACE = timedelta(days=366)


def is_external(task_type: str) -> bool:
    """An installed plug-in of the same name keeps it, and runs its tasks like any other."""
    return task_type == EXTERNAL and isinstance(plugins.actions().get(EXTERNAL), ExternalAction)


def grace_of(settings: Settings) -> int:
    return int(settings.get("grace") or DEFAULT_GRACE_SECONDS)


def _validate_grace(seconds: int) -> None:
    if not 0 < seconds <= MAX_GRACE.total_seconds():
        raise ValidationError(_("Give from 1 s to %d days.") % MAX_GRACE.days)


class ExternalForm(forms.Form):
    grace = DurationField(
        label=_("Grace"),
        required=False,
        validators=[_validate_grace],
        help_text=_(
            "How long each due time waits for a ping. Empty for 15m. "
            "Once it is saved, the task's page has the address to ping."
        ),
    )


class ExternalAction(Action):
    label = _("Outside job")
    description = _("A job that runs elsewhere, such as in cron, and reports by a ping.")
    form = ExternalForm
    needs_host_grant = False
    parameters_as_arguments_field = ""

    def run(self, settings: Settings, context: Context) -> Outcome:
        raise Failure("The task became an outside job as this attempt began, so nothing was run.")

    def summary(self, settings: Settings) -> str:
        return _("Waits %s for a ping") % format_seconds(grace_of(settings))
