"""The JSON Schema of values and of form fields.

An editor reads `007` as a number and `yes` as text, while Dueline reads the text of both. So the
schema holds to keys, choices and nesting, and leaves the rest to `apply --check`.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from django import forms
from django.utils.choices import BaseChoiceIterator, flatten_choices

from calendars.durations import DurationField
from dueline.signatures import BOOLEANS
from reports.forms import AddressesField
from scheduler_site.definitions.parsing.batch_fields import ItemsField, WaitUntilField
from scheduler_site.definitions.parsing.cleaning import FormClass, fields_of, is_djangos_own
from scheduler_site.definitions.parsing.fields import NamesField, TimeOfDayField, ZoneField

Schema = dict[str, Any]

#: `null` leaves a key out, or in an overlay removes it.
SCALAR: Schema = {"type": ["string", "number", "boolean", "null"]}
SCALARS: Schema = {"type": [*SCALAR["type"], "array"], "items": SCALAR}
ANYTHING: Schema = {}


def mapping_of(keys: Mapping[str, Schema], required: Collection[str] = ()) -> Schema:
    schema = {"type": ["object", "null"], "properties": dict(keys), "additionalProperties": False}
    return schema | ({"required": list(required)} if required else {})


def list_of(entry: Schema) -> Schema:
    return {"type": ["array", "null"], "items": entry}


def mapping_or(bare: Schema, mapping: Schema) -> Schema:
    """Unlike `anyOf`, this lets an editor name the key that is wrong."""
    shown = {"properties": dict.fromkeys(mapping["properties"], ANYTHING)}
    return shown | {"if": {"type": "object"}, "then": mapping, "else": bare}


def secret(*further_sources: str) -> Schema:
    sources = dict.fromkeys(("env", "clear", *further_sources), SCALAR)
    return mapping_of(sources) | {"type": [*SCALAR["type"], "object"], "maxProperties": 1}


def choice(words: Iterable[str], natives: Iterable[object] = ()) -> Schema:
    """Editors offer the `enum`. The pattern allows any letter case, and a blank for the default."""
    offered = [word for word in words if word]
    pattern = "|".join("".join(map(_in_either_case, word)) for word in offered)
    # YAML reads a choice such as 1 or off as a number or a switch.
    natives = [*natives, *(int(word) for word in offered if word.isdecimal())]
    natives += {BOOLEANS[word] for word in offered if word.isalpha() and word in BOOLEANS}
    return {
        "anyOf": [
            {"enum": [*offered, *dict.fromkeys(natives), None]},
            {"type": "string", "pattern": rf"^\s*({pattern})?\s*$"},
        ]
    }


def _in_either_case(character: str) -> str:
    if character.isascii() and character.isalpha():
        return f"[{character.lower()}{character.upper()}]"
    return f"\\{character}" if character in r"^$\.*+?()[]{}|/" else character


def keys_of(form: FormClass, **shapes: Schema) -> dict[str, Schema]:
    """The form's fields. `shapes` replaces the shape of some, and adds keys that it lacks."""
    fields = fields_of(form)
    described = {
        key: _described(field) | (shapes[key] if key in shapes else _shape(field))
        for key, field in fields.items()
    }
    return described | {key: shape for key, shape in shapes.items() if key not in fields}


def _described(field: forms.Field) -> Schema:
    texts = {"title": str(field.label or ""), "description": str(field.help_text)}
    return {key: text for key, text in texts.items() if text}


def _shape(field: forms.Field) -> Schema:
    if isinstance(field, forms.BooleanField):
        words = choice(BOOLEANS)["anyOf"][1]
        return {"anyOf": [{"type": ["boolean", "null"]}, words, {"enum": [0, 1]}]}
    if isinstance(field, NamesField | ItemsField | AddressesField):
        return SCALARS
    if isinstance(field, DurationField | WaitUntilField | TimeOfDayField | ZoneField):
        return SCALAR
    if isinstance(field, forms.JSONField) or not is_djangos_own(field):
        return ANYTHING
    words = _fixed_choices(field)
    one = choice(words) if words else SCALAR
    if isinstance(field, forms.MultipleChoiceField | forms.ModelMultipleChoiceField):
        return SCALARS | {"items": one}
    return one


def _fixed_choices(field: forms.Field) -> list[str]:
    """Choices that are looked up, such as servers, differ from one instance to the next."""
    choices = getattr(field, "choices", ())
    if isinstance(field, forms.ModelChoiceField):
        return []
    if isinstance(choices, BaseChoiceIterator):
        # A model's field with a blank choice wraps its fixed list.
        choices = getattr(choices, "choices", ())
    if not isinstance(choices, list):
        return []
    listed: Iterable[tuple[Any, Any]] = flatten_choices(choices)
    return [str(key) for key, _label in listed if key != ""]
