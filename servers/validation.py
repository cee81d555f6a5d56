"""Checks of a server's single settings. Each returns the value as it is stored."""

import ipaddress
import re
import ssl
from email.utils import parseaddr
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.utils.translation import gettext as _

from servers.databases import urls
from servers.keys import clean_host_key
from servers.network import tls_context

_HOST_NAME = re.compile(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?")
_ACCOUNT = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.@$-]{0,99}")


def check_account(name: str) -> None:
    if not _ACCOUNT.fullmatch(name):
        raise ValidationError(_("“%s” is no user's name, such as postgres.") % name[:100])


def _clean_host(text: str) -> str:
    try:
        return str(ipaddress.ip_address(text.removeprefix("[").removesuffix("]")))
    except ValueError:
        if _HOST_NAME.fullmatch(text) and not text.startswith("-"):
            return text
    raise ValidationError(_("Give only the host's name or address: no scheme, user or port."))


def _clean_url(text: str) -> str:
    try:
        url = urlsplit(text)
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"\s", text):
        raise ValidationError(_("Give an address that starts with https:// or http://."))
    if url.username or url.password:
        raise ValidationError(_("The URL is shown on pages, so it must hold no user or password."))
    return text


def _clean_user(text: str) -> str:
    if not text.isprintable():
        raise ValidationError(_("A user's name is one line of printable characters."))
    return text


def _clean_sender(text: str) -> str:
    validate_email(parseaddr(text)[1] if text.isprintable() else "")
    return text


def _clean_certificate(text: str) -> str:
    text = "\n".join(line.strip() for line in text.splitlines())
    if "PRIVATE KEY" in text:
        raise ValidationError(_("This holds a private key. Give the certificate alone."))
    try:
        tls_context(text)
    except (ssl.SSLError, TypeError, ValueError):
        raise ValidationError(_("This is not a certificate in PEM form.")) from None
    return text


def _clean_encoding(text: str) -> str:
    try:
        # The protocols' own words are ASCII, which rules out UTF-16 and the like.
        if "LIST /".encode(text) == b"LIST /":
            return text
    except (LookupError, ValueError):
        pass
    raise ValidationError(_("Give an encoding such as utf-8, latin-1 or cp1252."))


CLEANERS = {
    "host": _clean_host,
    "url": _clean_url,
    "database_url": urls.clean_url,
    "user": _clean_user,
    "sender": _clean_sender,
    "host_key": clean_host_key,
    "certificate": _clean_certificate,
    "encoding": _clean_encoding,
}
