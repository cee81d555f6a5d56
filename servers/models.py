"""Servers, their pinned host keys and their maintenance windows."""

from collections.abc import Iterator
from dataclasses import fields
from datetime import datetime

from django.db import models
from django.utils.translation import gettext_lazy as _

import dueline
from servers.databases.urls import place_of
from servers.fields import EncryptedTextField, secret_file_field
from servers.secret_files import with_files_read

MAX_JUMP_HOSTS = 4
#: From a maintenance window to its own server, and to each server that is reached through that.
_CLOSED_SERVERS = tuple("server" + "__behind" * jumps for jumps in range(MAX_JUMP_HOSTS + 1))


class Server(models.Model):
    class Type(models.TextChoices):
        SSH = "ssh", _("SSH")
        FTP = "ftp", _("FTP")
        FTPS = "ftps", _("FTPS")
        SMTP = "smtp", _("Mail (SMTP)")
        APP = "app", _("Application")
        DATABASE = "database", _("Database")

    class Security(models.TextChoices):
        STARTTLS = "starttls", _("STARTTLS")
        TLS = "tls", _("TLS")
        NONE = "none", _("None")

    SECRET_FIELDS = ("password", "private_key", "passphrase", "token", "database_url")
    #: For each secret, the field with the path of a file that holds it instead.
    FILE_FIELDS = {name: f"{name}_file" for name in SECRET_FIELDS}

    name = models.CharField(_("name"), max_length=200, unique=True)
    type = models.CharField(_("type"), max_length=10, choices=Type, default=Type.SSH)
    active = models.BooleanField(_("active"), default=True)
    host = models.CharField(_("host"), max_length=255, blank=True)
    port = models.PositiveIntegerField(_("port"), default=0, blank=True)
    user = models.CharField(_("user"), max_length=200, blank=True)
    password = EncryptedTextField(_("password"), blank=True)
    private_key = EncryptedTextField(_("private key"), blank=True)
    passphrase = EncryptedTextField(_("passphrase"), blank=True)
    #: The only host key that is accepted. Without it, the first one seen is pinned.
    host_key = models.TextField(_("host key"), blank=True)
    detach = models.BooleanField(_("detach commands"), default=True, db_default=True)
    via = models.ForeignKey(
        "self", models.PROTECT, null=True, related_name="behind", verbose_name=_("jump host")
    )
    #: The users that its commands and scripts may become.
    become = models.JSONField(null=True, blank=True)
    security = models.CharField(_("security"), max_length=10, choices=Security, blank=True)
    #: A PEM certificate to trust for TLS, for a server whose authority the system does not know.
    certificate = models.TextField(_("trusted certificate"), blank=True)
    sender = models.CharField(_("sender"), max_length=320, blank=True)
    encoding = models.CharField(_("encoding of file names"), max_length=40, default="utf-8")
    url = models.CharField(_("URL"), max_length=2000, blank=True)
    token = EncryptedTextField(_("token"), blank=True)
    database_url = EncryptedTextField(_("URL"), blank=True, default="", db_default="")
    password_file = secret_file_field(_("or the password's file"))
    private_key_file = secret_file_field(_("or the private key's file"))
    passphrase_file = secret_file_field(_("or the passphrase's file"))
    token_file = secret_file_field(_("or the token's file"))
    database_url_file = secret_file_field(_("or the URL's file"))

    class Meta:
        ordering = ["name"]
        verbose_name = _("server")
        verbose_name_plural = _("servers")

    def __str__(self) -> str:
        return self.name

    @property
    def address(self) -> str:
        """As an execution records it."""
        if self.is_database:
            return place_of(self.database_url) or f"the URL in {self.database_url_file}"
        route = f" via {self.via}" if self.via else ""
        return self.url or f"{self.user}@{self.host}:{self.port}{route}"

    @property
    def is_database(self) -> bool:
        return self.type == self.Type.DATABASE

    @property
    def secret_files(self) -> tuple[tuple[str, str], ...]:
        paths = ((name, getattr(self, field)) for name, field in self.FILE_FIELDS.items())
        return tuple((name, path) for name, path in paths if path)

    def has_secret(self, name: str) -> bool:
        return bool(getattr(self, name) or getattr(self, self.FILE_FIELDS[name]))

    def as_data(self, read_files: bool = True) -> dueline.Server:
        """The settings that a connection needs. Raises for an inactive server, so none connects.

        It also raises if a secret's file cannot be read. Read none under the engine's lock.
        """
        if not self.active:
            raise dueline.Failure(f"The server {self.name} is inactive.")
        via = None
        for jump_host in reversed(self.jump_hosts()):
            if not jump_host.active:
                raise dueline.Failure(f"The jump host {jump_host} of {self.name} is inactive.")
            via = jump_host._with_route(via)
        data = self._with_route(via)
        return with_files_read(data) if read_files else data

    def jump_hosts(self) -> list["Server"]:
        """The nearest to this server first."""
        route = [self]
        while via := route[-1].via:
            if len(route) > MAX_JUMP_HOSTS:
                raise dueline.Failure(f"{self.name} has more than {MAX_JUMP_HOSTS} jump hosts.")
            route.append(via)
        return route[1:]

    def _with_route(self, via: dueline.Server | None) -> dueline.Server:
        names = {field.name for field in fields(dueline.Server)} - {"via", "become", "sudo_user"}
        settings = {name: getattr(self, name) for name in names}
        return dueline.Server(**settings, via=via, become=tuple(self.become or ()))


class PinnedHostKey(models.Model):
    #: Behind a jump host, it starts with that server's id.
    host = models.CharField(max_length=255)
    port = models.PositiveIntegerField()
    key = models.TextField()
    pinned_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint("host", "port", name="one_pin_a_port")]


class _WithServersBehind(models.Subquery):
    """It does not refer to the outer row, so the database works it out once for a statement."""

    template = """(
        WITH RECURSIVE closed(id) AS (
            %(subquery)s
            UNION SELECT behind.id FROM servers_server behind JOIN closed ON via_id = closed.id
        ) SELECT id FROM closed
    )"""


class MaintenanceWindowQuerySet(models.QuerySet["MaintenanceWindow"]):
    def during(self, since: datetime, until: datetime) -> "MaintenanceWindowQuerySet":
        """The windows that are open at some moment of this span."""
        return self.filter(starts_at__lte=until, ends_at__gt=since)

    def at(self, moment: datetime) -> "MaintenanceWindowQuerySet":
        return self.during(moment, moment)

    def closed_servers(self) -> models.Subquery:
        """For `__in`: the ids of their servers, and of all that lie behind those."""
        return _WithServersBehind(self.order_by().values("server"))

    def spans(self) -> Iterator[tuple[int, datetime, datetime]]:
        """Each server that a window closes, with the start and the end. The last to end is last."""
        rows = self.order_by("ends_at").values_list("starts_at", "ends_at", *_CLOSED_SERVERS)
        spans = ((pk, start, end) for start, end, *closed in rows for pk in closed if pk)
        return iter(dict.fromkeys(spans))

    def ends(self) -> dict[int | None, datetime]:
        """By the id of each server that they close: when the last of them ends."""
        return {server_id: end for server_id, _start, end in self.spans()}


class MaintenanceWindow(models.Model):
    server = models.ForeignKey(Server, models.CASCADE, related_name="maintenance")
    starts_at = models.DateTimeField(_("start"))
    ends_at = models.DateTimeField(_("end"))
    reason = models.CharField(_("reason"), max_length=200, blank=True)

    objects = MaintenanceWindowQuerySet.as_manager()

    class Meta:
        ordering = ["starts_at"]
        verbose_name = _("maintenance window")
        verbose_name_plural = _("maintenance windows")
