"""A task's parameters, and the properties that they can refer to."""

import re

from django.db import models
from django.utils.translation import gettext_lazy as _

from servers.fields import EncryptedTextField, secret_file_field
from tasks.models.task import Task


class Parameter(models.Model):
    class Type(models.TextChoices):
        TEXT = "text", _("Text")
        INTEGER = "integer", _("Integer")
        DECIMAL = "decimal", _("Decimal")
        BOOLEAN = "boolean", _("Yes or no")
        DATE = "date", _("Date")
        DATETIME = "datetime", _("Date and time")
        CHOICE = "choice", _("Choice")
        SECRET = "secret", _("Secret")

    class Source(models.TextChoices):
        VALUE = "value", _("Value")
        PROPERTY = "property", _("Property")
        VARIABLE = "variable", _("Variable")
        OUTPUT = "output", _("Output of a task")

    task = models.ForeignKey(Task, models.CASCADE, related_name="parameters")
    position = models.PositiveIntegerField(default=0)
    name = models.CharField(_("name"), max_length=100)
    type = models.CharField(_("type"), max_length=10, choices=Type, default=Type.TEXT)
    source = models.CharField(_("source"), max_length=10, choices=Source, default=Source.VALUE)
    #: The value, a variable's default, a property's key or TASK.OUTPUT, unless `holds_secret`.
    value = models.TextField(_("value"), blank=True)
    secret = EncryptedTextField(blank=True)
    choices = models.JSONField(_("choices"), default=list, blank=True)
    #: For a date: the `strftime` pattern of the text that commands get.
    format = models.CharField(_("format"), max_length=100, blank=True, db_default="", default="")
    #: For a variable: the task never runs with it blank.
    required = models.BooleanField(_("required"), db_default=False, default=False)
    description = models.CharField(_("description"), max_length=500, blank=True)

    class Meta:
        ordering = ["position"]
        constraints = [models.UniqueConstraint("task", "name", name="parameter_name_is_unique")]

    def __str__(self) -> str:
        return self.name

    @property
    def holds_secret(self) -> bool:
        return self.type == self.Type.SECRET and self.source != self.Source.PROPERTY

    @property
    def text(self) -> str:
        return self.secret if self.holds_secret else self.value


class Property(models.Model):
    key = models.CharField(_("key"), max_length=200, unique=True)
    value = EncryptedTextField(_("value"), blank=True)
    secret = models.BooleanField(_("secret"), default=False)
    #: The file that holds its secret, in place of `value`.
    file = secret_file_field(_("file"))
    description = models.CharField(_("description"), max_length=500, blank=True)

    class Meta:
        ordering = ["key"]
        verbose_name = _("property")
        verbose_name_plural = _("properties")

    def __str__(self) -> str:
        return self.key

    @staticmethod
    def variable_for(key: str) -> str:
        """The environment variable that stands for the property, whether or not it is stored."""
        return "DUELINE_PROPERTY_" + re.sub(r"[^A-Za-z0-9]", "_", key).upper()
