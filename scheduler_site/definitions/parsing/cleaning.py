"""Validating a definition's keys with Django forms, which expect what a browser posts."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any

from django import forms
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.core.serializers.json import DjangoJSONEncoder
from django.utils.translation import gettext as _

from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.shapes import Definition, nearest, quoted, text, yes_or_no

FormClass = type[forms.Form] | type[forms.ModelForm[Any]]

_MANY = (forms.MultipleChoiceField, forms.ModelMultipleChoiceField)


def fields_of(form_class: FormClass) -> dict[str, forms.Field]:
    return form_class.base_fields


def clean_fields(form_class: FormClass, data: Definition, place: ErrorPath) -> Definition:
    """The given keys that are valid, for a form with no rule across its fields.

    Making a form copies all its fields, which for a long form costs more than the rest of a task.
    """
    fields = fields_of(form_class)
    cleaned = {}
    for key, field in fields.items():
        if key not in data and not field.required:
            continue
        known = len(place.problems)
        value = _as_posted(field, data[key], place.at(key)) if key in data else initial_of(field)
        if len(place.problems) == known:
            try:
                cleaned[key] = field.clean(value)
            except ValidationError as error:
                place.at(key).refuse_for(error)
    return cleaned


def valid_form(
    form_class: FormClass,
    data: Definition,
    place: ErrorPath,
    places: Mapping[str, ErrorPath] | None = None,
    **arguments: Any,
) -> forms.BaseForm | None:
    """The form filled with the data, and with its initial values for the rest, if it is valid.

    `places` says where the fields stand that are not keys at `place`.
    """
    elsewhere = {NON_FIELD_ERRORS: place, **(places or {})}
    known = len(place.problems)
    posted = {key: initial_of(field) for key, field in fields_of(form_class).items()}
    for key in filter(posted.__contains__, data):
        here = elsewhere.get(key) or place.at(key)
        posted[key] = _as_posted(fields_of(form_class)[key], data[key], here)
    if len(place.problems) > known:
        return None
    form = _bound(form_class, posted, place, arguments)
    if form.is_valid():
        return form
    for key, errors in form.errors.as_data().items():
        (elsewhere.get(key) or place.at(key)).refuse_for(ValidationError(errors))
    return None


def _bound(
    form_class: FormClass, posted: Definition, place: ErrorPath, arguments: Definition
) -> forms.BaseForm:
    """A bound form. One instance is reused for a whole file, since making it is slow."""
    if arguments or form_class.__init__ is not forms.BaseForm.__init__:
        return form_class(data=posted, **arguments)
    if form_class not in place.forms:
        place.forms[form_class] = form_class(data=posted)
    form = place.forms[form_class]
    form.data = posted
    form.full_clean()
    return form


def initial_of(field: forms.Field) -> Any:
    return field.initial() if callable(field.initial) else field.initial


def through_json(value: Any) -> Any:
    return json.loads(json.dumps(value, cls=DjangoJSONEncoder))


@cache
def defaults_of(form_class: type) -> Definition:
    """The cleaned value of each optional field when a definition leaves it out."""
    defaults = {}
    for key, field in fields_of(form_class).items():
        try:
            if not callable(field.initial):
                defaults[key] = through_json(field.clean(field.initial))
        except ValidationError:
            continue
    return defaults


def _as_posted(field: forms.Field, value: Any, place: ErrorPath) -> Any:
    if isinstance(field, forms.BooleanField):
        # Django's checkbox reads any text but "false" as true, even "no", so parse it here.
        return initial_of(field) if value == "" else yes_or_no(value, place)
    if is_djangos_own(field):
        if isinstance(field, forms.JSONField):
            return value if isinstance(value, str) else json.dumps(value)
        if isinstance(field, _MANY):
            values = value if isinstance(value, list) else [value] if value else []
            return [_choice(field, text(item, place), place) for item in values]
        value = text(value, place)
        if isinstance(field, forms.ChoiceField):
            return _choice(field, value, place) if value else initial_of(field)
    return value


def is_djangos_own(field: forms.Field) -> bool:
    """Django's own fields turn a list into its repr, whereas a custom field may expect a list."""
    return all(
        method.__module__.startswith("django.")
        for method in (type(field).to_python, type(field).clean)
    )


def _choice(field: forms.ChoiceField, value: str, place: ErrorPath) -> str:
    if field.valid_value(value):
        return value
    choices: Any = field.choices
    by_folded = {str(key).casefold(): str(key) for key, _label in choices if key}
    if not by_folded or value.strip().casefold() in by_folded:
        return by_folded.get(value.strip().casefold(), value)
    place.refuse(f"{_('%s is not a choice.') % quoted(value)} {nearest(value, by_folded.values())}")
    return value
