"""The third step: by hand, on schedules, when a file arrives, or when its waits are met."""

from datetime import time
from functools import partial

from django import forms
from django.conf import settings
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from scheduler_site.admin.wizard import offers
from scheduler_site.admin.wizard.editing import Editing, Rows
from scheduler_site.admin.wizard.parameters import variables_of
from scheduler_site.admin.wizard.schedules import ScheduleRow
from scheduler_site.admin.wizard.widgets import suggesting
from scheduler_site.definitions.parsing.cleaning import fields_of
from scheduler_site.definitions.parsing.fields import TimeOfDayField
from scheduler_site.definitions.parsing.shapes import Definition
from scheduler_site.definitions.task.part_forms import WatchForm
from scheduler_site.definitions.task.task_forms import TimingForm
from tasks.models import Task

#: `start_when_ready`, which the page offers beside the values of `Task.Launch`.
READY = "ready"


class WatchSettings:
    def __init__(self, editing: Editing) -> None:
        self.editing = editing
        server = forms.CharField(label=_("Where"), required=False, widget=forms.Select)
        fields = {"server": server} | fields_of(WatchForm)
        self.fields = editing.section("watch", fields, editing.stored.get("watch", {}))
        self.fields["server"].offer = lambda: editing.file_servers
        stored = editing.source.watch if editing.source else None
        editing.hide_secret(self.fields["password"], stored.password if stored else "")

    def read(self) -> Definition:
        self.editing.places["watch",] = self.fields["path"].name
        # The page shows no login for a local folder.
        unshown = () if self.fields["server"].value else ("user", "password")
        keys = (key for key in self.fields if key not in unshown)
        return {"path": ""} | self.fields.read(("watch",), *keys)


class Launch:
    key = "launch"
    title = gettext_lazy("Launch")

    def __init__(self, editing: Editing, may_edit: bool) -> None:
        """A user who may only schedule, and not edit, gets no controls for the watch."""
        self.editing = editing
        stored = editing.stored
        ways: dict[str, str] = {
            Task.Launch.MANUAL: _("By hand"),
            Task.Launch.SCHEDULED: _("On a schedule"),
            Task.Launch.FILE: _("When a file arrives"),
            READY: _("When other tasks are done"),
        }
        way = (Task.Launch.SCHEDULED if stored.get("schedules") else Task.Launch.MANUAL).value
        if stored.get("watch"):
            way = Task.Launch.FILE.value
        elif editing.own.get("start_when_ready"):
            way = READY
        if not may_edit:
            timed = (Task.Launch.MANUAL, Task.Launch.SCHEDULED)
            ways = {key: ways[key] for key in (timed if way in timed else [way])}
        fields: dict[str, forms.Field] = {
            "launch": forms.ChoiceField(
                label=_("It is launched"), choices=list(ways.items()), widget=forms.RadioSelect
            )
        }
        self.way = editing.section("", fields, {"launch": way})["launch"]
        calendar = forms.CharField(
            label=_("Calendar"),
            required=False,
            widget=forms.Select,
            help_text=_("For workdays only, choose one that closes weekends."),
        )
        timing = {"calendar": calendar} | fields_of(TimingForm)
        self.timing = editing.section("", timing, editing.own)
        self.timing["calendar"].offer = offers.calendars
        self.timing["time_zone"].widget = suggesting("zones", settings.TIME_ZONE)
        self.timing["day_starts"].widget = forms.TextInput({"placeholder": self.project_day_starts})
        make = partial(ScheduleRow, variables=variables_of(editing))
        self.schedules = Rows(
            editing, "schedules", make, stored.get("schedules"), blank_if_empty=True
        )
        self.watch = WatchSettings(editing) if may_edit else None

    @property
    def project_day_starts(self) -> str:
        return str(TimeOfDayField().prepare_value(self.editing.project.day_starts or time.min))

    @property
    def is_manual(self) -> bool:
        """Whether it has no schedules."""
        return self.way.current in (Task.Launch.MANUAL, READY)

    @property
    def is_file(self) -> bool:
        return bool(self.way.current == Task.Launch.FILE)

    def read(self) -> Definition:
        self.editing.places["schedules",] = self.way.name
        self.editing.places["start_when_ready",] = self.way.name
        definition = self.timing.read(()) | {"start_when_ready": self.way.current == READY}
        if not self.is_manual:
            definition["schedules"] = self.schedules.read(("schedules",))
        if self.watch and self.is_file:
            definition["watch"] = self.watch.read()
        return definition
