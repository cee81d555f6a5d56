"""A file watch, and what it has seen."""

import posixpath
from dataclasses import replace

from django.db import models
from django.utils.translation import gettext_lazy as _

from dueline import Server
from servers.fields import EncryptedTextField
from tasks.models.task import Task


class Watch(models.Model):
    class Existing(models.TextChoices):
        LAUNCH = "launch", _("Launch for them")
        IGNORE = "ignore", _("Ignore them")

    task = models.OneToOneField(Task, models.CASCADE, primary_key=True, related_name="watch")
    #: Empty for a folder on the worker's host.
    server = models.ForeignKey(
        "servers.Server", models.PROTECT, null=True, blank=True, related_name="watches"
    )
    path = models.CharField(_("folder"), max_length=1000)
    #: A glob or a regular expression for whole names; with neither, every file matches.
    pattern = models.CharField(_("pattern"), max_length=500, blank=True)
    regex = models.CharField(_("regular expression"), max_length=500, blank=True)
    settle = models.PositiveIntegerField(_("settle"), default=10)
    existing = models.CharField(
        _("files already there"), max_length=10, choices=Existing, default=Existing.LAUNCH
    )
    #: The `strftime` pattern of the business date in a file's name.
    date_in_name = models.CharField(
        _("date in the name"), max_length=100, blank=True, db_default="", default=""
    )
    user = models.CharField(_("user"), max_length=200, blank=True)
    password = EncryptedTextField(_("password"), blank=True)

    # The rest is the engine's, and outlives an edit.
    next_check_at = models.DateTimeField(null=True, db_index=True, editable=False)
    #: Set while a worker checks, so that no other does. A check is stored only if this is
    #: unchanged.
    claimed_at = models.DateTimeField(null=True, editable=False)
    claimed_by = models.ForeignKey(
        "tasks.Worker", models.SET_NULL, null=True, editable=False, related_name="+"
    )
    checked_at = models.DateTimeField(null=True, editable=False)
    #: Whether any check has succeeded.
    listed = models.BooleanField(default=False, editable=False)
    #: When the last check that succeeded began, and its `source`.
    listed_at = models.DateTimeField(null=True, editable=False)
    listed_source = models.JSONField(null=True, editable=False)
    #: Why the last check failed, if it did.
    problem = models.TextField(blank=True, editable=False)
    #: What the last check passed over, such as a name that could not be read.
    note = models.TextField(blank=True, editable=False)

    @property
    def source(self) -> dict[str, str]:
        """What decides which files a check finds. The user counts, for their home folder."""
        server = self.server
        login = f"{self.user or server.user}@{server.host.lower()}:{server.port}" if server else ""
        path = posixpath.normpath(self.path)
        return {"login": login, "path": path, "pattern": self.pattern, "regex": self.regex}

    def login_on(self, server: Server) -> Server:
        """Its server, with its own user and password in place of the server's."""
        if self.user:
            return replace(server, user=self.user, password=self.password, private_key="")
        return replace(server, password=self.password or server.password)


class SeenFile(models.Model):
    watch = models.ForeignKey(Watch, models.CASCADE, related_name="files", db_index=False)
    name = models.TextField()
    size = models.BigIntegerField()
    #: Seconds since 1970, if the server tells.
    modified = models.FloatField(null=True)
    unchanged_since = models.DateTimeField()
    #: When the last check began that did not find this version. Empty if there was none.
    written_after = models.DateTimeField(null=True)
    launched = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint("watch", "name", name="one_row_a_file")]
