"""A server that a task names in its type's settings, such as either end of a transfer."""

from django.db import models

from tasks.models.task import Task


class NamedServer(models.Model):
    """The settings hold the server's name. This row lets a query find the use."""

    #: No constraints: version 0.1.0 does not know this table, and must still be able to delete.
    task = models.ForeignKey(
        Task, models.CASCADE, related_name="named_servers", db_constraint=False
    )
    #: One of the action's `server_fields`.
    field = models.CharField(max_length=100)
    server = models.ForeignKey(
        "servers.Server", models.PROTECT, related_name="namings", db_constraint=False
    )
