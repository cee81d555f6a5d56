"""The Day's address: which date and tasks, under which what-ifs, and how they are drawn."""

import datetime
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from scheduler_site.admin.day.day_hold_ups import hold_ups
from scheduler_site.admin.parts.filters import IdField, PagedForm
from scheduler_site.admin.parts.inputs import Picker
from tasks.models import Project, Task
from tasks.outlook.day import Day, Row, State, day_for
from tasks.outlook.day.dates import checked_date

SPANS = [("", _("Fit")), ("now", _("Around now")), ("day", _("Whole day"))]


def _hidden_choice(label: Any, choices: Any) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, choices=choices, widget=forms.HiddenInput)


class DayFilter(PagedForm):
    """The project and the tag narrow the verdict too. The search and `show` only pick rows."""

    date = forms.CharField(label=_("Business date"), widget=Picker("date"))
    q = forms.CharField(label=_("Task"), max_length=200, widget=forms.SearchInput)
    project = forms.ChoiceField(label=_("Project"))
    tag = forms.ChoiceField(label=_("Tag"))
    what_if = forms.Field(label=_("What if"), widget=forms.MultipleHiddenInput)
    show = _hidden_choice(
        _("State"), [*State.choices, ("deadlines", ""), ("hold_ups", ""), ("critical", "")]
    )
    view = _hidden_choice(_("View"), [("graph", "")])
    span = _hidden_choice(_("Span"), SPANS)
    around = IdField(label=_("Task"))

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request)
        self._user = request.user
        projects = Project.objects.visible_to(self._user).order_by("name")
        self.projects = list(projects.values_list("name", flat=True))
        self.tags = Task.objects.visible_to(self._user).tag_names()
        for name, everything, names in [
            ("project", _("All projects"), self.projects),
            ("tag", _("All tags"), self.tags),
        ]:
            field: Any = self.fields[name]
            field.choices = [("", everything), *((each, each) for each in names)]
            field.widget.attrs["aria-label"] = field.label

    def clean_date(self) -> datetime.date | None:
        return checked_date(text) if (text := self.cleaned_data["date"]) else None

    def day(self) -> Day:
        """If a what-if is refused, that is the form's error, and the day is the real one."""
        chosen = self.chosen
        scope = {"project": chosen.get("project", ""), "tag": chosen.get("tag", "")}
        if what_if := chosen.get("what_if"):
            try:
                return day_for(self._user, chosen.get("date"), what_if=what_if, **scope)
            except ValidationError as error:
                self.add_error("what_if", error)
        return day_for(self._user, chosen.get("date"), **scope)

    def rows_of(self, day: Day) -> list[Row]:
        text, show = self.chosen.get("q", "").casefold(), self.chosen.get("show")
        rows = [row for row in day.rows if text in row.task.name.casefold()]
        if show == "deadlines":
            return [row for row in rows if row.deadline]
        if show == "critical":
            return [row for row in rows if row.is_critical]
        if show == "hold_ups":
            holding = {row.task.pk for row in hold_ups(day)}
            return [row for row in rows if row.task.pk in holding]
        return [row for row in rows if show in (None, row.state)]
