"""The `task_succeeded` pre-condition."""

from datetime import datetime

from django import forms
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from calendars.durations import DurationField, format_seconds
from calendars.zones import format_moment
from dueline import Condition, Context
from dueline.action import Settings
from servers.borrowing import look_up
from tasks.models import Project, Task

DEFAULT_SECONDS = 86400


class TaskSucceededForm(forms.Form):
    task = forms.CharField(label=_("Task"), max_length=200)
    within = DurationField(label=_("Within the last"), required=False, initial=DEFAULT_SECONDS)

    def clean_within(self) -> int:
        seconds: int | None = self.cleaned_data["within"]
        if seconds == 0:
            raise forms.ValidationError(_("Give at least 1 s."))
        return seconds or DEFAULT_SECONDS


class TaskSucceeded(Condition):
    label = _("Another task succeeded")
    description = _("A task of the same project has succeeded lately, with no failed step.")
    form = TaskSucceededForm

    def check(self, settings: Settings, context: Context) -> str | None:
        name, within = settings["task"], settings["within"]
        found = look_up(lambda: _last_success(name, context.project), context.interrupted)
        if found is None:
            return f"There is no task named {name} in this project."
        if found[0] is None:
            return f"{name} has never succeeded."
        if (timezone.now() - found[0]).total_seconds() <= within:
            return None
        moment = format_moment(found[0], context.due_at.tzinfo)
        return f"{name} last succeeded at {moment}, more than {format_seconds(within)} ago."

    def summary(self, settings: Settings) -> str:
        return _("%(task)s succeeded within %(time)s") % {
            "task": settings["task"],
            "time": format_seconds(settings["within"]),
        }


def _last_success(name: str, project: str) -> tuple[datetime | None] | None:
    """The result reveals the other task's state, so this looks only at what the project may see."""
    sees_all = Project.objects.filter(name=project, unrestricted=True).exists()
    tasks = Task.objects.filter(Q() if sees_all else Q(project__name=project))
    return tasks.filter(name=name).values_list("state__succeeded_at").first()
