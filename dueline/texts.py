"""A value as the text that commands get and executions store."""

from datetime import date
from decimal import Decimal
from enum import Enum


def as_text(value: object) -> str:
    if isinstance(value, Enum):
        return as_text(value.value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal):
        return format(value, "f")
    return "" if value is None else str(value)
