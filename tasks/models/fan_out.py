"""A task's `for_each`."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from tasks.models.task import Task

MAX_FAN_OUT = 10_000
#: In characters.
MAX_ITEM_LENGTH = 4096


class FanOut(models.Model):
    """Exactly one of `values`, `lines_of` and `servers` is set. `as` is `Task.item_name`.

    It is not part of the task's row, which is read with each item and must stay small.
    """

    task = models.OneToOneField(
        Task, models.CASCADE, primary_key=True, related_name="fan_out", db_constraint=False
    )
    values = models.JSONField(_("values"), default=list, blank=True)
    #: The name of a parameter.
    lines_of = models.CharField(_("lines of"), max_length=100, blank=True)
    #: A pattern for the names of SSH servers, in which * stands for any text.
    servers = models.CharField(_("servers"), max_length=200, blank=True)
    at_once = models.PositiveIntegerField(_("at once"), null=True, blank=True)
    stop_after_failures = models.PositiveIntegerField(
        _("stop after failures"), null=True, blank=True
    )
