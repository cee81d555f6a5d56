"""The settings of an HTTP task."""

import json
import re
from collections.abc import Mapping
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _

from tasks.actions.http_placeholders import (
    CONTROL_CHARACTER,
    PLACEHOLDER,
    Placeholders,
    body_kind,
)
from tasks.placeholders import check_formats_in

MAX_HEADERS = 100
MAX_URL_CHARACTERS = 8000
MAX_BODY_CHARACTERS = 1_000_000
METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS")

_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_CREDENTIALS = ("authorization", "proxy-authorization", "cookie")
_STATUS = re.compile(r"[1-5]xx|[1-5]\d\d(-[1-5]\d\d)?", re.ASCII)
_AUTHORITY = re.compile(r"(\[[0-9a-fA-F:.]+\]|[\w.-]+)(:(?P<port>\d{1,5}))?")


def is_expected(status: int, expected: list[str]) -> bool:
    ranges = (f"{each[0]}00-{each[0]}99" if each.endswith("xx") else each for each in expected)
    return any(int(each[:3]) <= status <= int(each[-3:]) for each in ranges)


class HeadersField(forms.Field):
    """A mapping, or lines of `Name: value`."""

    widget = forms.Textarea(attrs={"rows": 3})

    def to_python(self, value: Any) -> dict[str, str]:
        pairs = list(value.items()) if isinstance(value, Mapping) else self._pairs(value or "")
        if len(pairs) > MAX_HEADERS:
            raise ValidationError(_("Give at most %d headers.") % MAX_HEADERS)
        headers: dict[str, str] = {}
        for name, text in pairs:
            self._check(name, text)
            check_formats_in(str(text))
            if name.lower() in map(str.lower, headers):
                raise ValidationError(_("The header %s is given twice.") % name)
            headers[name] = str(text).strip()
        return headers

    def prepare_value(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return "\n".join(f"{name}: {text}" for name, text in value.items())
        return value

    def _pairs(self, value: Any) -> list[tuple[str, str]]:
        lines = value.split("\n") if isinstance(value, str) else value
        if not all(isinstance(line, str) and (":" in line or not line.strip()) for line in lines):
            raise ValidationError(_("Write each header as “Name: value”."))
        parts = (line.partition(":") for line in lines if line.strip())
        return [(name.strip(), text.strip()) for name, _colon, text in parts]

    def _check(self, name: str, text: Any) -> None:
        if not _HEADER_NAME.fullmatch(name):
            raise ValidationError(_("A header's name is made of letters, digits and hyphens."))
        if isinstance(text, list | dict) or CONTROL_CHARACTER.search(str(text).strip()):
            raise ValidationError(_("The header %s takes one line of text.") % name)
        if name.lower() in ("content-length", "transfer-encoding"):
            raise ValidationError(_("Leave out %s, which follows from the body.") % name)
        if name.lower() in _CREDENTIALS and not PLACEHOLDER.search(str(text)):
            raise ValidationError(
                _(
                    "Headers are shown and exported, so %s cannot be written out. Use"
                    " “token”, “user” and “password”, or ${name} with a secret parameter."
                )
                % name
            )


class StatusesField(forms.Field):
    def to_python(self, value: Any) -> list[str]:
        typed = ",".join(map(str, value)) if isinstance(value, list) else str(value or "")
        statuses = re.sub(r" ?- ?", "-", typed.lower()).replace(",", " ").split()
        for status in statuses:
            if not _STATUS.fullmatch(status) or status[:3] > status[-3:]:
                raise ValidationError(_("Give statuses such as 200, 2xx or 200-204."))
        return list(dict.fromkeys(statuses)) or ["2xx"]

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(map(str, value)) if isinstance(value, list) else value


def _validate_url(url: str) -> None:
    sample = PLACEHOLDER.sub("1", f"http://{url}" if PLACEHOLDER.match(url) else url)
    start = re.match(r"https?://([^/?#]*)", sample, re.IGNORECASE)
    if not start or not url.isprintable():
        raise ValidationError(_("Give a URL on one line that starts with http:// or https://."))
    if "@" in start[1]:
        raise ValidationError(_("Give the user and the password in their own fields."))
    authority = _AUTHORITY.fullmatch(start[1])
    if not authority or int(authority["port"] or 0) > 65535:
        raise ValidationError(_("The URL's host or port is not valid."))


class HttpForm(forms.Form):
    url = forms.CharField(
        label=_("URL"),
        max_length=MAX_URL_CHARACTERS,
        validators=[_validate_url, check_formats_in],
        help_text=_("${name} is a parameter's value, here and in the other fields."),
    )
    method = forms.ChoiceField(
        label=_("Method"), choices=[(each, each) for each in METHODS], initial="GET", required=False
    )
    headers = HeadersField(
        label=_("Headers"), required=False, help_text=_("One a line, as “Name: value”.")
    )
    body = forms.CharField(
        label=_("Body"),
        required=False,
        strip=False,
        max_length=MAX_BODY_CHARACTERS,
        validators=[check_formats_in],
        widget=forms.Textarea(attrs={"rows": 5}),
    )
    user = forms.CharField(label=_("User"), required=False, max_length=200)
    password = forms.CharField(
        label=_("Password"), required=False, strip=False, widget=forms.PasswordInput
    )
    token = forms.CharField(
        label=_("Bearer token"),
        required=False,
        widget=forms.PasswordInput,
        help_text=_("Instead of a user and a password."),
    )
    expected_statuses = StatusesField(
        label=_("Expected statuses"),
        required=False,
        initial="2xx",
        help_text=_("Such as 200, 2xx or 200-204. Any other is an error."),
    )

    def clean_method(self) -> str:
        return self.cleaned_data["method"] or "GET"

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        headers, body = data.get("headers", {}), data.get("body", "")
        logins = [data.get("user"), data.get("token"), "authorization" in map(str.lower, headers)]
        if sum(map(bool, logins)) > 1:
            self.add_error(
                "token" if data.get("token") else "user",
                _("Give only one of a user, a token and an Authorization header."),
            )
        if not body.strip():
            return data
        kind = body_kind(headers, body)
        if not any("multipart/" in value.lower() for value in headers.values()):
            # Browsers send CRLF, which only a multipart body wants.
            body = data["body"] = body.replace("\r\n", "\n")
        if kind == "json" and not any("ndjson" in value for value in headers.values()):
            self._check_json(body)
        return data

    def _check_json(self, body: str) -> None:
        plain = PLACEHOLDER.sub(r"$\1{\2}", body)
        values = {match[2]: "" for match in PLACEHOLDER.finditer(plain)}
        try:
            json.loads(Placeholders(values).body(plain, "json"))
        except (ValueError, RecursionError) as error:
            self.add_error(
                "body",
                _("The body is not JSON (%s). For another kind, give a Content-Type header.")
                % error,
            )
