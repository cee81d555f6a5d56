"""`${name}` in an HTTP request: each value is encoded for where it stands, and stays a value."""

import html
import json
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, Literal
from urllib.parse import quote, quote_plus

from dueline import Failure
from dueline.signatures import as_text
from tasks import placeholders

BodyKind = Literal["json", "form", "xml", "text"]

#: In a request, `$${name}` stands for the text `${name}`, and `${1}` for itself.
PLACEHOLDER = re.compile(r"(?=\$\$?\{[A-Za-z_])" + placeholders.PLACEHOLDER.pattern)
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")

_URL_PARTS = re.compile(r"(https?://|)([^/?#]*)([^?#]*)(.*)", re.IGNORECASE | re.DOTALL)
_JSON_STRING = re.compile(r'("(?:[^"\\]|\\.)*+"?)', re.DOTALL)
_FORM_BODY = re.compile(r"[^\s=&]+=[^\s&]*(&[^\s=&]+=[^\s&]*)*+\s*")


def content_type_of(body: str) -> str:
    """For a body whose headers do not say."""
    if body.lstrip().startswith(("{", "[")):
        return "application/json"
    if body.lstrip().startswith("<"):
        return "application/xml"
    if _FORM_BODY.fullmatch(body):
        return "application/x-www-form-urlencoded"
    return "text/plain; charset=utf-8"


def body_kind(headers: Mapping[str, str], body: str) -> BodyKind:
    given = [value for name, value in headers.items() if name.lower() == "content-type"]
    media_type = (given[0] if given else content_type_of(body)).partition(";")[0].strip().lower()
    if media_type.endswith("json"):
        return "json"
    if media_type.endswith(("xml", "html")):
        return "xml"
    return "form" if media_type.endswith("urlencoded") else "text"


class Placeholders:
    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values

    def text(self, template: str) -> str:
        return self._fill(template, str)

    def secret(self, template: str) -> str:
        """A password can hold anything, so only a parameter's name makes a placeholder there."""
        return PLACEHOLDER.sub(
            lambda match: self.text(match[0]) if match[2] in self._values else match[0], template
        )

    def header(self, name: str, template: str) -> bytes:
        value = self.text(template).strip()
        if CONTROL_CHARACTER.search(value):
            raise Failure(f"The header {name} would hold a line break or a control character.")
        return value.encode()

    def url(self, template: str) -> str:
        parts = _URL_PARTS.fullmatch(PLACEHOLDER.sub(self._date_in_url, template))
        assert parts
        scheme, authority, path, query = parts.groups()
        if scheme:
            start = scheme + self._authority(authority)
        else:
            # The template opens with a placeholder, whose value is the URL's beginning.
            start = self.text(authority)
            if not re.fullmatch(
                r"(?i)https?://[^?#]+" if path or query else r"(?i)https?://.+", start
            ):
                raise Failure(
                    "The URL's first value must be a URL that starts with http:// or https://."
                )
            start = start.rstrip("/") if path else start
        return start + "/".join(map(self._segment, path.split("/"))) + self._fill(query, _in_url)

    def body(self, template: str, kind: BodyKind) -> str:
        if kind == "json":
            return "".join(
                self._fill(part, _in_json) if index % 2 else self._put(part, _as_json)
                for index, part in enumerate(_JSON_STRING.split(template))
            )
        if kind == "form":
            return self._fill(template.strip(), quote_plus)
        return self._fill(template, html.escape if kind == "xml" else str)

    def _date_in_url(self, match: re.Match[str]) -> str:
        """Dates are put in before the URL is split, since a format's slashes are the URL's own."""
        return quote(self.text(match[0]), safe="/") if match[3] else match[0]

    def _authority(self, template: str) -> str:
        def checked(match: re.Match[str]) -> str:
            value = self.text(match[0])
            # Dots only where the template has a boundary, so that a value cannot lengthen a name.
            follows_text = template[: match.start()][-1:].isalnum()
            pattern = r"[\w-]+" if follows_text else r"[\w.-]+"
            if not re.fullmatch(pattern + (r"(:\d+)?" if match[0] == template else ""), value):
                raise Failure(f"The value of {match[0]} is not a part of a host name or a port.")
            return value

        return PLACEHOLDER.sub(checked, template)

    def _segment(self, template: str) -> str:
        segment = self._fill(template, _in_url)
        if segment in (".", "..") and segment != template:
            raise Failure("A parameter's value would lead out of the URL's path.")
        return segment

    def _fill(self, template: str, encode: Callable[[str], str]) -> str:
        return self._put(template, lambda value: encode(as_text(value)))

    def _put(self, template: str, spell: Callable[[Any], str]) -> str:
        def replacement(match: re.Match[str]) -> str:
            if match[1]:
                return match[0][1:]
            if match[2] not in self._values:
                raise Failure(
                    f"The task has no parameter {match[2]}. To send the text {match[0]},"
                    f" write ${match[0]}."
                )
            return spell(placeholders.value_of(match, self._values))

        return PLACEHOLDER.sub(replacement, template)


def _in_url(text: str) -> str:
    return quote(text, safe="")


def _in_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _as_json(value: Any) -> str:
    if isinstance(value, Decimal):
        return str(value)
    return json.dumps(value, ensure_ascii=False, default=as_text)
