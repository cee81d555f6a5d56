"""One report: the validator behind the wizard, the API and the definition file."""

import re
from collections.abc import Callable, Collection
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from calendars.durations import WEEK, DurationField, format_seconds
from reports.apprise_urls import check_url
from reports.choices import Choices
from reports.models import ESCALATING, WITHOUT_FILES, Event, Report
from tasks import placeholders
from tasks.models.project import is_administrator

MAX_ADDRESSES = 100
MAX_ATTACH_PATTERNS = 20
MAX_ATTACH_PATTERN = 1000
MAX_TITLE = 1000
MAX_MESSAGE = 20_000
MAX_REPORT_AFTER = WEEK
DEFAULT_WHEN = ["error", "timeout", "lost"]
DEFAULT_TITLE = "${taskName}: ${status}"

_COMMON = ("type", "when", "from_failure", "after", "title", "message")
FIELDS_BY_TYPE = {
    "email": (*_COMMON, "server", "to", "users", "attach_result", "attach"),
    "broadcast": (*_COMMON, "users"),
    "maintain": (*_COMMON, "maintain"),
    "notify": (*_COMMON, "url"),
}


class AddressesField(forms.CharField):
    """Addresses separated by commas, semicolons or spaces; cleans to a list without repeats."""

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        words = re.findall(r"[^\s,;]+", super().clean(self.prepare_value(value)))
        addresses = list({word.lower(): word for word in words}.values())
        if len(addresses) > MAX_ADDRESSES:
            raise ValidationError(gettext("A report takes at most %d addresses.") % MAX_ADDRESSES)
        for address in addresses:
            try:
                validate_email(address)
            except ValidationError:
                raise ValidationError(
                    gettext("“%s” is no email address, such as ops@example.com.") % address
                ) from None
        return addresses


class PatternsField(forms.CharField):
    """Patterns of files, one a line; cleans to a list without repeats."""

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        lines = map(str.strip, super().clean(self.prepare_value(value)).splitlines())
        patterns = list(dict.fromkeys(filter(None, lines)))
        if len(patterns) > MAX_ATTACH_PATTERNS or any(
            len(each) > MAX_ATTACH_PATTERN for each in patterns
        ):
            text = gettext("Give at most %(count)d patterns, of up to %(length)d characters.")
            raise ValidationError(
                text % {"count": MAX_ATTACH_PATTERNS, "length": MAX_ATTACH_PATTERN}
            )
        for pattern in patterns:
            placeholders.check_formats_in(pattern)
        return patterns


class ReportForm(forms.Form):
    """Fields of other types are ignored. `stored` is the rule that is being edited, if any.

    In a formset: `form_kwargs={"choices": …}`, and `initial` from `report_definition`.
    """

    type = forms.ChoiceField(label=_("Type"), choices=Report.Type.choices, initial="email")
    when = forms.MultipleChoiceField(
        label=_("Send when"),
        choices=Event.choices,
        initial=DEFAULT_WHEN,
        widget=forms.CheckboxSelectMultiple,
        error_messages={
            "required": _("Choose at least one status or event."),
            "invalid_choice": _(
                "“%(value)s” is no final status, failed, late, at_risk, recovered, missed, output"
                " or approval."
            ),
        },
    )
    from_failure = forms.IntegerField(
        label=_("From failure number"),
        help_text=_("Stay silent until this many executions in a row have failed."),
        min_value=1,
        max_value=1_000_000,
        required=False,
    )
    after = DurationField(
        label=_("Only if still open after"),
        help_text=_("Such as 15m. Not sent if it is put right or acknowledged by then."),
        required=False,
    )
    server = forms.ChoiceField(
        label=_("Mail server"),
        required=False,
        error_messages={"invalid_choice": _("This project has no mail server named “%(value)s”.")},
    )
    to = AddressesField(label=_("Addresses"), help_text=_("Separated by commas."), required=False)
    users = forms.MultipleChoiceField(
        label=_("Users"),
        help_text=_("Each gets only what they may view."),
        required=False,
        error_messages={"invalid_choice": _("There is no user “%(value)s” to report to.")},
    )
    attach_result = forms.BooleanField(
        label=_("Attach the result, or else the output"), required=False
    )
    attach = PatternsField(
        label=_("Attach files"),
        help_text=_(
            "One pattern a line, such as out/*.csv, on the task's host and in its directory."
        ),
        required=False,
        widget=forms.Textarea(attrs={"rows": 2, "spellcheck": "false"}),
    )
    maintain = forms.ChoiceField(
        label=_("Maintain"),
        required=False,
        error_messages={"invalid_choice": _("This project has no public maintain “%(value)s”.")},
    )
    url = forms.CharField(
        label=_("Apprise URL"),
        help_text=_("Such as slack://… or jsons://host/path. Left blank, the stored one is kept."),
        max_length=4000,
        required=False,
        widget=forms.PasswordInput(attrs={"autocomplete": "new-password"}),
    )
    title = forms.CharField(
        label=_("Title"),
        max_length=MAX_TITLE,
        required=False,
        widget=forms.TextInput(attrs={"placeholder": DEFAULT_TITLE}),
    )
    message = forms.CharField(
        label=_("Message"),
        help_text=_(
            "Title and message take ${taskName}, ${taskId}, ${taskDescription}, ${status}, "
            "${statusDetail}, ${executionId}, ${businessDate}, ${command} and any parameter "
            "by name."
        ),
        max_length=MAX_MESSAGE,
        required=False,
        widget=forms.Textarea(attrs={"rows": 3}),
    )

    def __init__(
        self,
        *arguments: Any,
        choices: Choices,
        stored: dict[str, Any] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(*arguments, **options)
        self._may_use_host = is_administrator(choices.user)
        self._stored = stored or {}
        # Someone who has since left the project must not block every other edit of the task.
        self._offer("users", lambda: sorted({*choices.users, *self._stored.get("users", ())}))
        self._offer("server", lambda: ["", *choices.servers])
        self._offer("maintain", lambda: ["", *choices.maintains])

    def _offer(self, name: str, names: Callable[[], Collection[str]]) -> None:
        field = self.fields[name]
        assert isinstance(field, forms.ChoiceField)
        field.choices = lambda: [(value, value or "—") for value in names()]

    def clean_message(self) -> str:
        # A browser sends CRLF, which would otherwise count as a change.
        return str(self.cleaned_data["message"]).replace("\r\n", "\n")

    def clean_after(self) -> int | None:
        after: int | None = self.cleaned_data["after"]
        if after and after > MAX_REPORT_AFTER:
            raise ValidationError(
                gettext("A report can wait at most %s.") % format_seconds(MAX_REPORT_AFTER)
            )
        when = self.cleaned_data.get("when")
        if after and when and set(when).isdisjoint(ESCALATING):
            raise ValidationError(
                gettext("Only these can be put right or acknowledged, so send it for one: %s.")
                % ", ".join(ESCALATING)
            )
        return after

    def clean_attach(self) -> list[str]:
        patterns: list[str] = self.cleaned_data["attach"]
        when = self.cleaned_data.get("when")
        if patterns and when and set(when) <= set(WITHOUT_FILES):
            raise ValidationError(
                gettext("Files are taken as the work ends, so send it on a status such as ok.")
            )
        return patterns

    def clean(self) -> None:
        data = self.cleaned_data
        wanted = FIELDS_BY_TYPE.get(data.get("type", ""), _COMMON)
        for name in self.base_fields.keys() & ReportForm.base_fields.keys() - set(wanted):
            self.errors.pop(name, None)
            data.pop(name, None)
        if data.get("url") == "":
            data["url"] = self._stored.get("url", "")
        for name in ("server", "maintain", "url"):
            if data.get(name) == "":
                self.add_error(name, self.fields[name].error_messages["required"])
        if data.get("users") == [] and data.get("type") == Report.Type.BROADCAST:
            self.add_error("users", _("Choose at least one user."))
        elif data.get("users") == [] and data.get("to") == []:
            self.add_error("to", _("Give at least one address or user."))
        if data.get("url") and data["url"] != self._stored.get("url"):
            try:
                check_url(data["url"], may_use_host=self._may_use_host)
            except ValidationError as error:
                self.add_error("url", error)

    def rule(self) -> dict[str, Any]:
        """The valid form as a report of a definition, with its URL."""
        return normalised(self.cleaned_data)


def normalised(values: dict[str, Any]) -> dict[str, Any]:
    """The values of the report's type in a fixed order, without those at their default."""
    values = values | {
        "when": [event for event in Event.values if event in values["when"]],
        "users": sorted(set(values.get("users", ()))),
        "from_failure": None if values["from_failure"] == 1 else values["from_failure"],
        "after": values.get("after") and format_seconds(values["after"]),
    }
    keys = [key for key in ReportForm.base_fields if key in FIELDS_BY_TYPE[values["type"]]]
    return {key: values[key] for key in keys if values.get(key)}
