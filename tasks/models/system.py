"""The settings that an administrator changes while Dueline runs."""

from __future__ import annotations

from django.contrib.auth.models import Group, User
from django.db import models
from django.utils.translation import gettext_lazy as _

from servers.fields import EncryptedTextField


class SystemSettings(models.Model):
    """One row. Durations are in seconds."""

    timeout = models.PositiveIntegerField(_("default timeout"), default=3 * 3600)
    keep = models.PositiveIntegerField(_("executions kept by default"), default=10)
    run_as = models.CharField(_("default user to run as"), max_length=150, default="admin")
    slot_wait = models.PositiveIntegerField(_("longest wait for a slot"), default=3600)
    standby = models.BooleanField(_("standby"), default=False)
    standby_changed_at = models.DateTimeField(null=True, editable=False)
    #: When the latest standby began, if that is known.
    standby_began_at = models.DateTimeField(null=True, editable=False)
    #: When an upgrade began the day's record. A due time before this may be missing from it.
    record_began_at = models.DateTimeField(null=True, editable=False)
    #: With both lists empty, roles alone decide who may schedule.
    allowed_users = models.ManyToManyField(User, blank=True, related_name="+")
    allowed_groups = models.ManyToManyField(Group, blank=True, related_name="+")
    #: Any encrypted text: reading it shows at once whether a process has the right key.
    key_check = EncryptedTextField(editable=False)

    class Meta:
        verbose_name = verbose_name_plural = _("system settings")

    def __str__(self) -> str:
        return str(_("System settings"))

    @classmethod
    def load(cls) -> SystemSettings:
        return cls.objects.defer("key_check").get(pk=1)
