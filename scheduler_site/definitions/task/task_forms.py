"""The fields of a task's own keys. Each is named as in a definition and on the model.

save_task cleans these one by one, so a rule across fields does not belong here.
"""

from typing import Any

from django import forms
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from scheduler_site.definitions.parsing.batch_fields import OutputsField, UsesField, WaitUntilField
from scheduler_site.definitions.parsing.fields import (
    MAX_NAME,
    NamesField,
    SecondsField,
    TagsField,
    TimeOfDayField,
    TimeoutField,
    ZoneField,
    validate_task_name,
)
from tasks.engine.queries import GATE_FIELDS
from tasks.models import Task

MAX_DESCRIPTION = 10_000
MAX_KEEP = 1_000_000
MAX_RETRIES = 10_000


def _field(kind: type[forms.Field], name: str, help_text: Any, **arguments: Any) -> Any:
    """An optional field with the label, the default and the choices of the task's column."""
    column: Any = Task._meta.get_field(name)
    if column.choices:
        depends = [("", _("By the kind of schedule"))] if column.blank else []
        arguments["choices"] = [*depends, *column.choices]
    return kind(
        label=capfirst(column.verbose_name),
        help_text=help_text,
        required=False,
        initial=column.get_default(),
        **arguments,
    )


class BasicsForm(forms.Form):
    name = forms.CharField(label=_("Name"), max_length=MAX_NAME, validators=[validate_task_name])
    description = _field(
        forms.CharField, "description", "", max_length=MAX_DESCRIPTION, widget=forms.Textarea
    )
    tags = _field(TagsField, "tags", _("Words to filter by, such as “finance, nightly”."))
    active = _field(forms.BooleanField, "active", _("An inactive task is never launched."))


class OptionsForm(forms.Form):
    timeout = _field(
        TimeoutField, "timeout", _("Such as 15m or 2h, or none. Empty for the system's default.")
    )
    retries = _field(
        forms.IntegerField,
        "retries",
        _("Further attempts after an error, a timeout or an unmet condition."),
        min_value=0,
        max_value=MAX_RETRIES,
    )
    retry_delay = _field(SecondsField, "retry_delay", _("Such as 30s or 5m."))
    overlap = _field(forms.ChoiceField, "overlap", _("When it is due while it still runs."))
    locks = _field(NamesField, "locks", _("Tasks that share a lock never run together."))
    uses = _field(UsesField, "uses", _("Shares of pools, such as “warehouse: 1” or “db: all”."))
    priority = _field(forms.ChoiceField, "priority", _("Who gets a free slot first."))
    keep = _field(
        forms.IntegerField,
        "keep",
        _("Successes, failures and skips count apart. Empty for the system's default."),
        min_value=1,
        max_value=MAX_KEEP,
    )
    log = _field(forms.ChoiceField, "log", _("What is stored of each execution."))
    repeatable = _field(
        forms.BooleanField, "repeatable", _("Safe to run again when the outcome is unknown.")
    )
    run_as = _field(
        forms.CharField, "run_as", _("The user on whose behalf it runs."), max_length=150
    )
    workers = _field(NamesField, "workers", _("Which may run it, best first. Empty for any."))
    run_on = _field(forms.ChoiceField, "run_on", "")
    start_delay = _field(
        SecondsField, "start_delay", _("A worker must have been up this long to start it.")
    )
    expected = _field(
        SecondsField,
        "expected",
        _("Predictions go by this until it has succeeded three times."),
        at_least=1,
    )
    late_after = _field(
        SecondsField,
        "late_after",
        _("It is late if it has not ended this long after it was due."),
        at_least=1,
    )
    deadline = _field(
        TimeOfDayField, "deadline", _("It is late if it has not succeeded by this time of day.")
    )
    pause_after = _field(
        forms.IntegerField,
        "pause_after",
        _("This many failures in a row pause it."),
        min_value=1,
        max_value=MAX_KEEP,
    )
    outputs = _field(
        OutputsField, "outputs", _("Values that each success sets, for other tasks to read.")
    )


OptionsForm.base_fields.update(GATE_FIELDS)


class TimingForm(forms.Form):
    time_zone = _field(ZoneField, "time_zone", _("Such as Europe/Madrid. Empty for the default."))
    day_starts = _field(
        TimeOfDayField,
        "day_starts",
        _("Earlier times belong to the day before. Empty for the project's."),
    )
    on_closed_day = _field(
        forms.ChoiceField, "on_closed_day", _("When it is due on a day that its calendar closes.")
    )
    missed = _field(forms.ChoiceField, "missed", _("Those that passed while no worker was up."))
    start_within = _field(
        SecondsField, "start_within", _("A due time older than this is missed."), at_least=1
    )


class DependencyOptionsForm(forms.Form):
    dependencies_on_warning = _field(
        forms.BooleanField, "dependencies_on_warning", _("Also when its own work warned.")
    )
    dependencies_on_error = _field(
        forms.BooleanField, "dependencies_on_error", _("Also after an error or a timeout.")
    )
    warn_on_dependency_error = _field(
        forms.BooleanField,
        "warn_on_dependency_error",
        _("Wait for all dependencies, and end with a warning if one failed."),
    )


class WaitOptionsForm(forms.Form):
    wait_until = WaitUntilField(
        label=_("Wait until"),
        required=False,
        help_text=_("A time of day, or a duration from the due time. Then it ends as a timeout."),
    )
    start_when_ready = _field(
        forms.BooleanField,
        "start_when_ready",
        _("It launches itself, once a date, when the tasks that it waits for have ended."),
    )


class TaskForm(WaitOptionsForm, DependencyOptionsForm, TimingForm, OptionsForm, BasicsForm):
    pass


#: The keys of `TaskForm` that are columns of `Task`. The others belong to gates, but for
#: `wait_until`, which is stored in one of two columns.
COLUMN_KEYS = [key for key in TaskForm.base_fields if key not in (*GATE_FIELDS, "wait_until")]
