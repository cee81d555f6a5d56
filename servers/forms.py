"""The one validator of servers, for the pages, the API and the definition file."""

import re
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _

from servers.jump_hosts import Routes
from servers.keys import MAX_KEY_CHARACTERS, load_private_key
from servers.models import MaintenanceWindow, Server
from servers.secret_inputs import SecretInput, SecretTextarea
from servers.validation import CLEANERS, check_account

#: The fields of each server type besides `name`, `type` and `active`. The form empties the others.
FIELDS_BY_TYPE = {
    "ssh": (
        "host",
        "port",
        "user",
        "password",
        "private_key",
        "passphrase",
        "host_key",
        "encoding",
        "detach",
        "via",
        "become",
    ),
    "ftp": ("host", "port", "user", "password", "encoding"),
    "ftps": ("host", "port", "security", "user", "password", "certificate", "encoding"),
    "smtp": ("host", "port", "security", "user", "password", "sender", "certificate"),
    "app": ("url", "token", "certificate"),
    "database": ("database_url",),
}
MAX_BECOME_USERS = 100
DEFAULT_PORTS = {"ssh": 22, "ftp": 21, "ftps": 21, "app": 0, "database": 0}
SMTP_PORTS = {"starttls": 587, "tls": 465, "none": 25}
IMPLICIT_FTPS_PORT = 990
_REQUIRED = {
    "ssh": ("host", "user"),
    "smtp": ("host", "sender"),
    "app": ("url", "token"),
    "database": ("database_url",),
}
_UNUSED_VALUES = {"port": 0, "detach": True, "become": None}
#: The same, with the field for each secret's file.
FORM_FIELDS_BY_TYPE = {
    kind: (*names, *(Server.FILE_FIELDS[name] for name in names if name in Server.FILE_FIELDS))
    for kind, names in FIELDS_BY_TYPE.items()
}
_TYPED_FIELDS = {name for names in FORM_FIELDS_BY_TYPE.values() for name in names}


def usual_port(kind: str, security: str) -> int:
    if (kind, security) == ("ftps", "tls"):
        return IMPLICIT_FTPS_PORT
    return SMTP_PORTS.get(security, 0) if kind == "smtp" else DEFAULT_PORTS[kind]


def lacks_login(server: Server) -> bool:
    """An inactive SSH server may be saved so, as an import does, and completed later."""
    return server.type == Server.Type.SSH and not server.user


def _is_given(data: dict[str, Any], name: str) -> bool:
    """A secret also counts if its file is given."""
    return bool(data.get(name) or data.get(Server.FILE_FIELDS.get(name, name)))


def _secret(label: Any, widget: forms.Widget | None = None, strip: bool = False) -> forms.CharField:
    return forms.CharField(
        label=label,
        required=False,
        strip=strip,
        max_length=MAX_KEY_CHARACTERS,
        widget=widget or SecretInput(),
        help_text=_("Left blank, the stored one is kept."),
    )


class AccountsField(forms.Field):
    """A list of users' names, given as one or as text with commas."""

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(map(str, value)) if isinstance(value, list) else value

    def to_python(self, value: Any) -> list[str] | None:
        names = sorted(set(re.findall(r"[^\s,]+", str(self.prepare_value(value) or ""))))
        if len(names) > MAX_BECOME_USERS:
            raise ValidationError(_("List at most %d users.") % MAX_BECOME_USERS)
        for name in names:
            check_account(name)
        return names or None


class ServerForm(forms.ModelForm[Server]):
    FIELDS_BY_TYPE = FIELDS_BY_TYPE

    port = forms.IntegerField(label=_("Port"), required=False, min_value=0, max_value=65535)
    password = _secret(_("Password"))
    private_key = _secret(_("Private key"), SecretTextarea({"rows": 4}), strip=True)
    passphrase = _secret(_("Passphrase"))
    token = _secret(_("Token"), strip=True)
    database_url = _secret(_("URL"), strip=True)
    via = forms.CharField(
        label=_("Jump host"),
        required=False,
        help_text=_("The SSH server through which this one is reached."),
    )
    become = AccountsField(
        label=_("Users to become"),
        required=False,
        help_text=_("With commas. Any task on this server may run as one of them, by sudo."),
    )
    forget_secrets = forms.BooleanField(label=_("Forget the stored secrets"), required=False)

    class Meta:
        model = Server
        fields = (
            *("name", "type", "active", "host", "port", "security", "url", "user", "password"),
            *(
                *("password_file", "private_key", "private_key_file"),
                *("passphrase", "passphrase_file", "token", "token_file"),
                *("database_url", "database_url_file"),
                "host_key",
                "certificate",
                "sender",
                "encoding",
                "detach",
                "become",
            ),
        )
        help_texts = {
            "host_key": _("Accept only this key. Left blank, the first one seen is pinned."),
            "certificate": _("In PEM form, if the system does not know the server's authority."),
            "detach": _(
                "A command runs on if its connection or its worker goes. Its output waits on the "
                "server, unmasked, until it is stored."
            ),
            "sender": _("The From address of reports."),
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Drop the stored secrets from the initial data, so that no widget can show them.
        for name in Server.SECRET_FIELDS:
            self.initial.pop(name, None)
        # The usual port is shown blank, so that it follows a change of type or security.
        if self.instance.port in (0, usual_port(self.instance.type, self.instance.security)):
            self.initial["port"] = None
        self.initial["via"] = str(self.instance.via or "")
        if "encoding" in self.fields:
            self.fields["encoding"].required = False

    def clean(self) -> dict[str, Any]:
        super().clean()
        data = self.cleaned_data
        if "type" not in data:
            return data
        own = FORM_FIELDS_BY_TYPE[data["type"]]
        for name in _TYPED_FIELDS.difference(own):
            data[name] = _UNUSED_VALUES.get(name, "")
            self.errors.pop(name, None)
        self._fill_defaults(data)
        for name in own:
            if data.get(name) and name in CLEANERS:
                try:
                    data[name] = CLEANERS[name](data[name])
                except ValidationError as error:
                    self.add_error(name, error)
        self._check_files(data)
        self._keep_secrets(data, [name for name in Server.SECRET_FIELDS if name in own])
        if self._is_left_for_later(data):
            return data
        for name in _REQUIRED.get(data["type"], ("host",)):
            if not _is_given(data, name) and not self._has_error(name):
                self.add_error(name, forms.Field.default_error_messages["required"])
        self._check_login(data)
        return data

    def _post_clean(self) -> None:
        super()._post_clean()  # type: ignore[misc]
        name = self.cleaned_data.get("via")
        # A definition file may make the jump host too, and then puts it in this one's place.
        self.instance.via = (
            (Server.objects.filter(name=name).first() or Server(name=name)) if name else None
        )

    def _is_left_for_later(self, data: dict[str, Any]) -> bool:
        """Never for a server that has a user: its stored secrets would go with that."""
        given = any(_is_given(data, name) for name in ("active", "user", *Server.SECRET_FIELDS))
        return data["type"] == Server.Type.SSH and not given and lacks_login(self.instance)

    def _fill_defaults(self, data: dict[str, Any]) -> None:
        data["encoding"] = data.get("encoding") or "utf-8"
        if data["type"] == "smtp":
            implied = "tls" if data.get("port") == 465 else "starttls"
            data["security"] = data.get("security") or implied
        elif data["type"] == "ftps" and data.get("security") == "none":
            self.add_error("security", _("FTPS always uses TLS. Without it, the type is ftp."))
        elif data["type"] == "ftps" and data.get("port") == IMPLICIT_FTPS_PORT:
            data["security"] = data.get("security") or "tls"
        data["port"] = data.get("port") or usual_port(data["type"], data.get("security", ""))

    def _has_error(self, name: str) -> bool:
        return name in self.errors or Server.FILE_FIELDS.get(name) in self.errors

    def _check_files(self, data: dict[str, Any]) -> None:
        for name, file in Server.FILE_FIELDS.items():
            if data.get(name) and data.get(file):
                self.add_error(file, _("Give the secret or its file, not both."))

    def _is_stored(self, name: str) -> bool:
        """Whether there is a secret that a blank keeps."""
        return self.instance.has_secret(name)

    def _keep_secrets(self, data: dict[str, Any], names: list[str]) -> None:
        stored = [name for name in names if self._is_stored(name)]
        has_lost_its_user = "user" in FIELDS_BY_TYPE[data["type"]] and not data.get("user")
        if data.get("forget_secrets") or has_lost_its_user:
            return
        address = [name for name in ("type", "host", "port", "url") if name not in self.errors]
        is_same_route = data.get("via", "") == self.initial["via"]
        if is_same_route and all(
            str(data[name]).lower() == str(getattr(self.instance, name)).lower() for name in address
        ):
            for name in stored:
                if not _is_given(data, name):
                    fields = (name, Server.FILE_FIELDS[name])
                    data.update({each: getattr(self.instance, each) for each in fields})
        else:
            self._ask_again(data, names, stored)

    def _ask_again(self, data: dict[str, Any], names: list[str], stored: list[str]) -> None:
        """After a change of address, require one new secret. It replaces all the stored ones."""
        if stored and not any(_is_given(data, name) for name in names if name != "passphrase"):
            self.add_error(
                stored[0], _("Enter it again: a stored secret is never sent to a new address.")
            )

    def _check_login(self, data: dict[str, Any]) -> None:
        if data.get("private_key"):
            try:
                load_private_key(data["private_key"], data.get("passphrase", ""))
            except ValidationError as error:
                if error.code != "passphrase":
                    self.add_error("private_key", error)
                elif not data.get("passphrase_file"):
                    self.add_error("passphrase", error)
        elif data.get("private_key_file") or any(
            map(self._has_error, ("user", *Server.SECRET_FIELDS))
        ):
            return
        elif data["type"] == "ssh" and not _is_given(data, "password"):
            self.add_error("password", _("SSH needs a password, a private key or both."))
        elif _is_given(data, "password") and not data.get("user"):
            self.add_error("user", _("A password needs a user."))


class ServerPageForm(ServerForm):
    """The page's form. A blank box there means "keep", so no secret is dropped unasked."""

    def _post_clean(self) -> None:
        super()._post_clean()
        if self.errors:
            return
        server = self.instance
        others = list(Server.objects.exclude(pk=server.pk or 0).select_related("via"))
        for each in (*others, server):
            # The form may have renamed this jump host, so use it instead of its stored row.
            if server.pk and each.via_id == server.pk:
                each.via = server
        for key, problem in Routes([*others, server]).problems_of(server.name).items():
            self.add_error(key, problem)

    def _is_stored(self, name: str) -> bool:
        # A file's path is shown, so an empty box for it has been emptied.
        return bool(getattr(self.instance, name))

    def _ask_again(self, data: dict[str, Any], names: list[str], stored: list[str]) -> None:
        message = _(
            "Enter it again, or tick “Forget the stored secrets”: a stored secret is never sent "
            "to a new address."
        )
        for name in stored:
            # The passphrase is skipped: `_check_login` asks for it if the new key needs one.
            if name != "passphrase" and not _is_given(data, name) and name not in self.errors:
                self.add_error(name, message)


class MaintenanceWindowForm(forms.ModelForm[MaintenanceWindow]):
    """Times without an offset are in the current time zone."""

    class Meta:
        model = MaintenanceWindow
        fields = ("starts_at", "ends_at", "reason")

    def clean(self) -> dict[str, Any]:
        super().clean()
        start, end = self.cleaned_data.get("starts_at"), self.cleaned_data.get("ends_at")
        if start and end and end <= start:
            self.add_error("ends_at", _("The end must be after the start."))
        return self.cleaned_data
