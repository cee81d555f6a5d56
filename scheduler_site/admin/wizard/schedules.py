"""One schedule: the pickers of each kind, its start and end, and the variables that it sets."""

from functools import partial

from django import forms
from django.utils.dates import WEEKDAYS_ABBR
from django.utils.translation import gettext as _

from calendars.rules import kind_of
from calendars.zones import WEEKDAYS
from scheduler_site.admin.wizard.editing import Editing, Rows, RowStart
from scheduler_site.admin.wizard.widgets import (
    PeriodWidget,
    moment_picker,
    one_line_or_more,
    time_picker,
)
from scheduler_site.definitions.parsing.errors import Path
from scheduler_site.definitions.parsing.shapes import Definition

#: Stands for a required picker that was left empty: a missing key would mean another schedule.
_BLANK = " "
_DAYS = ("weekdays", "day", "workday")


def _fields(rule: Definition) -> dict[str, forms.Field]:
    def choice(label: str, **choices: str) -> forms.Field:
        options = [(key.removeprefix("_"), text) for key, text in choices.items()]
        return forms.ChoiceField(label=label, choices=options, initial=options[0][0])

    def moment(key: str, label: str, required: bool = True) -> forms.Field:
        widget = moment_picker(rule.get(key), label)
        return forms.CharField(label=label, widget=widget, required=required)

    counting = _("1 is the first, -1 the last.")
    return {
        "kind": choice(
            _("Kind"),
            times=_("Times of day"),
            every=_("Interval"),
            cron=_("Cron"),
            delay=_("After each run"),
            at=_("Once"),
        ),
        "cron": forms.CharField(
            label=_("Cron expression"),
            widget=forms.TextInput({"class": "wz-code", "placeholder": "30 6 * * MON-FRI"}),
        ),
        "dialect": choice(
            _("Dialect"),
            _=_("By its fields"),
            unix=_("Unix"),
            spring=_("Spring"),
            quartz=_("Quartz"),
        ),
        "every": forms.CharField(label=_("Every"), widget=PeriodWidget()),
        "delay": forms.CharField(label=_("Wait between runs"), widget=PeriodWidget()),
        "at": moment("at", _("Date and time")),
        "days": choice(
            _("On"),
            daily=_("Every day"),
            weekdays=_("Days of the week"),
            day=_("A numbered day"),
            workday=_("A numbered workday"),
        ),
        "weekdays": forms.MultipleChoiceField(
            label=_("Days of the week"),
            choices=list(zip(WEEKDAYS, WEEKDAYS_ABBR.values(), strict=True)),
            initial=list(WEEKDAYS[:5]),
            widget=forms.CheckboxSelectMultiple,
        ),
        "day": forms.IntegerField(label=_("Day"), initial=1, help_text=counting),
        "workday": forms.IntegerField(label=_("Workday"), initial=1, help_text=counting),
        "of": choice(
            _("Of each"), month=_("Month"), week=_("Week"), quarter=_("Quarter"), year=_("Year")
        ),
        "start": moment("start", _("Start"), required=False),
        "end": moment("end", _("End"), required=False),
    }


class TimeRow:
    template = "wizard/rows/time.html"

    def __init__(self, editing: Editing, start: RowStart) -> None:
        field = forms.CharField(widget=time_picker(start.stored, _("Time of day")))
        self.time = editing.section(start.prefix, {"time": field}, {"time": start.stored})["time"]

    def read(self, path: Path) -> str | None:
        return self.time.value or None


class OverrideRow:
    """Its stored entry is the variable's name, the text, and whether that is a secret."""

    template = "wizard/rows/override.html"

    def __init__(self, editing: Editing, start: RowStart, variables: dict[str, bool]) -> None:
        self.prefix = start.prefix
        posted = editing.posted.get(self.prefix, "") if editing.posted else start.choice
        entry: tuple[str, str | None, bool] = start.stored or (str(posted), None, False)
        self.variable, text, was_secret = entry
        field = forms.CharField(label=self.variable, required=False, widget=one_line_or_more())
        stored = {} if was_secret else {"value": text}
        self.value = editing.section(self.prefix, {"value": field}, stored)["value"]
        self.value.can_be_cleared = False
        # A secret never becomes the value of a variable that is no longer one.
        self._secret = ""
        if variables.get(self.variable, was_secret):
            secret = text if text and was_secret else ""
            self._secret = editing.hide_secret(self.value, secret)

    def read(self, path: Path) -> tuple[str, object]:
        return self.variable, self.value.value or self._secret


class ScheduleRow:
    template = "wizard/rows/schedule.html"

    def __init__(self, editing: Editing, start: RowStart, variables: dict[str, bool]) -> None:
        self.editing, self.prefix, self.variables = editing, start.prefix, variables
        stored = start.stored or {}
        pickers = {
            "kind": kind_of(stored) if stored else None,
            "days": next((key for key in _DAYS if key in stored), None),
        }
        self.fields = editing.section(self.prefix, _fields(stored), stored | pickers)
        self.fields["kind"].show_as_chips()
        name = f"{self.prefix}-times"
        self.times = Rows(editing, name, TimeRow, stored.get("times"), blank_if_empty=True)

        texts, secrets = stored.get("parameters", {}), set()
        if editing.source and start.position is not None:
            texts = editing.source.schedules[start.position].parameters
            secrets = editing.source.secret_names
        entries = [(name, text, name in secrets) for name, text in texts.items()]
        make = partial(OverrideRow, variables=self.variables)
        self.overrides = Rows(editing, f"{self.prefix}-sets", make, entries)
        self.has_extras = bool(entries or stored.keys() & {"start", "end"})

    def rule(self, path: Path = ()) -> Definition:
        def required(key: str) -> Definition:
            return {key: self.fields.read(path, key).get(key) or _BLANK}

        kind, days = self.fields["kind"].current, self.fields["days"].current
        rule = self.fields.read(path, "start", "end", *(["dialect"] if kind == "cron" else []))
        if kind in ("cron", "every", "delay", "at"):
            return rule | required(kind)
        rule["times"] = self.times.read((*path, "times")) or _BLANK
        if days in _DAYS:
            rule |= required(days) | ({} if days == "weekdays" else required("of"))
        return rule

    def read(self, path: Path) -> Definition:
        given = dict(self.overrides.read((*path, "parameters")))
        for row in self.overrides:
            self.editing.places[(*path, "parameters", row.variable)] = row.value.name
        # Clear missing secrets explicitly, or saving would copy them from a similar schedule.
        cleared = {
            name: {"clear": True}
            for name, is_secret in self.variables.items()
            if is_secret and not given.get(name)
        }
        return self.rule(path) | {"parameters": given | cleared}
