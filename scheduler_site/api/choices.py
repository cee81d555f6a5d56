"""Describes a field's choices in the field itself."""

from enum import Enum

from pydantic import WithJsonSchema


def in_place(choices: type[Enum]) -> WithJsonSchema:
    """The OpenAPI description keeps an enum under its class's name, and so only one `State`."""
    return WithJsonSchema({"type": "string", "enum": [each.value for each in choices]})
