"""The forms of an entry of `waits_for`, and of `for_each`."""

from django import forms
from django.utils.translation import gettext_lazy as _

from scheduler_site.definitions.parsing.batch_fields import ItemsField
from scheduler_site.definitions.parsing.fields import MAX_NAME, SecondsField, validate_one_line
from scheduler_site.definitions.task.part_forms import validate_parameter_name
from tasks.models import Wait
from tasks.models.fan_out import MAX_FAN_OUT

MAX_AWAITED_FILES = 10_000


class TaskWaitForm(forms.Form):
    task = forms.CharField(label=_("Task"), max_length=MAX_NAME)
    ends = forms.ChoiceField(
        label=_("Until it has"), choices=Wait.Ends.choices, initial=Wait.Ends.SUCCESS.value
    )
    date = forms.ChoiceField(
        label=_("For"), choices=Wait.Date.choices, initial=Wait.Date.SAME.value
    )
    if_not_due = forms.ChoiceField(
        label=_("If it is not due"), choices=Wait.IfNotDue.choices, initial=Wait.IfNotDue.SKIP.value
    )
    count = forms.IntegerField(
        label=_("Files"),
        required=False,
        initial=1,
        min_value=1,
        max_value=MAX_AWAITED_FILES,
        help_text=_("For a task that watches a folder: how many files must have succeeded."),
    )


class FileWaitForm(forms.Form):
    """The entry also takes `server`."""

    file = forms.CharField(
        label=_("File"),
        max_length=1000,
        help_text=_("Its name may hold * and ?, and a date as ${DUELINE_BUSINESS_DATE:%Y%m%d}."),
    )
    settle = SecondsField(
        label=_("Settle"),
        required=False,
        initial=10,
        help_text=_("How long the file must stay unchanged."),
    )


class ForEachForm(forms.Form):
    values = ItemsField(label=_("Values"), required=False, help_text=_("One a line."))
    lines_of = forms.CharField(
        label=_("Lines of"),
        required=False,
        max_length=100,
        help_text=_("A parameter, such as one that reads an output."),
    )
    servers = forms.CharField(
        label=_("Servers"),
        required=False,
        max_length=MAX_NAME,
        validators=[validate_one_line],
        help_text=_("The names of SSH servers, in which * stands for any text."),
    )
    at_once = forms.IntegerField(
        label=_("At once"),
        required=False,
        min_value=1,
        max_value=MAX_FAN_OUT,
        help_text=_("How many items may run together. Empty for no limit."),
    )
    stop_after_failures = forms.IntegerField(
        label=_("Stop after failures"),
        required=False,
        min_value=1,
        max_value=MAX_FAN_OUT,
        help_text=_("No further item starts once this many have failed."),
    )


# `as` is a keyword of Python, so the class cannot declare it.
ForEachForm.base_fields["as"] = forms.CharField(
    label=_("Variable"),
    required=False,
    max_length=100,
    validators=[validate_parameter_name],
    help_text=_("It holds the item. Empty for “item”, or with servers for “server”."),
)
