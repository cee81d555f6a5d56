"""Counted pools, of which tasks use a share while they run."""

from django.db import models
from django.utils.translation import gettext_lazy as _

MAX_POOL_SIZE = 10_000
#: In a task's `uses`: the whole pool, whatever its size.
ALL = "all"


class Pool(models.Model):
    name = models.CharField(_("name"), max_length=200, unique=True)
    #: 0 holds back every task that uses the pool.
    size = models.PositiveIntegerField(_("size"))
    description = models.TextField(_("description"), blank=True)

    class Meta:
        ordering = ["name"]
        verbose_name = _("pool")
        verbose_name_plural = _("pools")

    def __str__(self) -> str:
        return self.name
