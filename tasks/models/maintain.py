"""Maintains that are SQL statements kept in the database."""

from django.db import models
from django.utils.translation import gettext_lazy as _


class SqlMaintain(models.Model):
    name = models.CharField(_("name"), max_length=200, unique=True)
    description = models.TextField(_("description"), blank=True)
    public = models.BooleanField(_("public"), default=True)
    #: Statements separated by semicolons; each `:name` in them is a parameter.
    sql = models.TextField(_("statements"))
    #: Text that a spreadsheet would take for a formula gets no apostrophe.
    raw_cells = models.BooleanField(_("raw cells"), default=False, db_default=False)
    #: False if each statement commits by itself.
    transaction = models.BooleanField(_("one transaction"), default=True, db_default=True)

    class Meta:
        ordering = ["name"]
        verbose_name = _("SQL maintain")
        verbose_name_plural = _("SQL maintains")

    def __str__(self) -> str:
        return self.name
