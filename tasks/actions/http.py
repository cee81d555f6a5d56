"""The `http` task type: one request, whose response is the output."""

import html
import re
from base64 import b64encode
from typing import TYPE_CHECKING

from django.utils.translation import gettext_lazy as _

from dueline import Action, ConnectionLost, Context, Failure, Outcome
from dueline.action import Settings
from dueline.signatures import as_text
from tasks.actions.http_form import HttpForm, is_expected
from tasks.actions.http_placeholders import PLACEHOLDER, Placeholders, body_kind, content_type_of
from tasks.masking import Masker, mask
from tasks.placeholders import values_of
from tasks.url_parts import parts_of

if TYPE_CHECKING:
    from httpx import Response

_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")


class HttpAction(Action):
    label = _("HTTP request")
    description = _("Calls a URL. The response is the output.")
    form = HttpForm
    secret_fields = ("password", "token")
    needs_host_grant = False

    def run(self, settings: Settings, context: Context) -> Outcome:
        # Imported late: httpx is heavy, and most workers never need it.
        from dueline.transfer import Abandoned, Broken, Transfer

        method = settings.get("method") or "GET"
        values = Placeholders(values_of(context))
        headers = _headers(settings, values)
        body = settings.get("body") or ""
        content = values.body(body, body_kind(settings.get("headers") or {}, body)).encode()
        secrets = _secrets(settings, context, headers)
        url = values.url(settings["url"])
        # Viewers read the messages and may not see the URL. Errors and redirects can quote it.
        hidden = [*secrets, *parts_of(url)]
        transfer = Transfer(
            method, url, context.interrupted, headers=headers, content=content or None
        )
        response = None
        try:
            with transfer:
                response = transfer.response()
                masker = Masker(secrets)
                for text in transfer.text():
                    context.output.write(masker.feed(text))
                context.output.write(masker.feed("", final=True))
        except Abandoned:
            return Outcome("error", "The request was given up.")
        except Broken as error:
            message = f"The request failed: {mask(str(error), hidden)}."
            if transfer.was_sent and response is None and method not in _SAFE_METHODS:
                raise ConnectionLost(f"{message} The server may have acted on it.") from None
            raise Failure(message) from None
        expected = settings.get("expected_statuses") or ["2xx"]
        return _outcome(response, expected, secrets, hidden, context)

    def parameters_needed(self, settings: Settings) -> list[str]:
        # A password may hold anything, so an unknown name in it is no placeholder.
        return [
            name
            for key, value in settings.items()
            if key != "password"
            for text in (value.values() if isinstance(value, dict) else [value])
            if isinstance(text, str)
            for is_escaped, name, _format in PLACEHOLDER.findall(text)
            if not is_escaped
        ]

    def summary(self, settings: Settings) -> str:
        return f"{settings.get('method') or 'GET'} {settings['url']}"


def _headers(settings: Settings, values: Placeholders) -> dict[str, bytes]:
    templates = {name.title(): text for name, text in (settings.get("headers") or {}).items()}
    if settings.get("body"):
        templates.setdefault("Content-Type", content_type_of(settings["body"]))
    if settings.get("token"):
        templates.setdefault("Authorization", f"Bearer {settings['token']}")
    headers = {name: values.header(name, text) for name, text in templates.items()}
    if settings.get("user"):
        user = values.text(settings["user"])
        if ":" in user:
            raise Failure("A user's name cannot hold a colon.")
        password = values.secret(settings.get("password") or "")
        headers["Authorization"] = b"Basic " + b64encode(f"{user}:{password}".encode())
    return headers


def _secrets(settings: Settings, context: Context, headers: dict[str, bytes]) -> list[str]:
    """A server may echo a secret as it was sent, in an encoding that the worker does not know."""
    plain = [as_text(context.parameters.get(name)) for name in context.secret_names]
    plain += [settings.get(name) or "" for name in HttpAction.secret_fields]
    if settings.get("user"):
        plain.append(headers["Authorization"].decode().removeprefix("Basic "))
    return [spelling for secret in plain if secret for spelling in (secret, html.escape(secret))]


def _outcome(
    response: "Response",
    expected: list[str],
    secrets: list[str],
    hidden: list[str],
    context: Context,
) -> Outcome:
    status = mask(f"HTTP {response.status_code} {response.reason_phrase}", secrets).strip()
    if is_expected(response.status_code, expected):
        return Outcome(detail=status)
    detail = f"{status}, where {', '.join(expected)} was expected."
    if response.has_redirect_location:
        # Its query often carries the whole of the first URL, encoded once more.
        target = re.split("[?#]", response.headers["Location"])[0]
        detail += context.quoting(
            " It redirects to ", mask(target, hidden)[:500] or "another query"
        )
    return Outcome("error", detail)
