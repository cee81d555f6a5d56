"""Asks whether a JSON list holds a text. Django's `contains` lookup does not work on SQLite."""

from typing import Any

from django.db import models


class ListHolds(models.Func):
    output_field = models.BooleanField()

    def __init__(self, column: str, text: str) -> None:
        super().__init__(models.F(column), models.Value(text))

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        template = "EXISTS (SELECT 1 FROM json_each(%(expressions)s)"
        return self.as_sql(compiler, connection, template=template, arg_joiner=") WHERE value = ")

    def as_postgresql(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        template = "jsonb_exists(%(expressions)s::text)"
        return self.as_sql(compiler, connection, template=template)
