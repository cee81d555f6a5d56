"""The rows that `dumpdata` prints as JSON or JSON Lines, each with its place."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from calendars.zones import parse_wall_or_moment
from scheduler_site.definitions.importers.frame.sources import Place, Source
from tasks.masking import storable

_BETWEEN_ROWS = re.compile(r"\s*+,?\s*+")
_START = re.compile(r"\s*+(\[?)\s*+")


@dataclass(frozen=True)
class Row:
    model: str
    key: str
    fields: dict[str, Any]
    place: Place
    #: Its JSON as it stands in the file.
    json: str

    def at(self, field: str) -> Place:
        found = max(0, self.json.find(f'"{field}":'))
        return self.place._replace(line=self.place.line + self.json.count("\n", 0, found))

    def text(self, field: str) -> str:
        value = self.fields.get(field)
        if isinstance(value, list | dict):
            raise ValidationError(_("Its %s is no text.") % field)
        text = "" if value is None else str(value)
        # JSON's escapes can spell what no text file holds.
        if text != storable(text):
            raise ValidationError(_("Its %s holds a NUL or an invalid character.") % field)
        return text

    def moment(self, field: str) -> datetime | None:
        """Naive in the dump of a project without `USE_TZ`."""
        text = self.text(field)
        return parse_wall_or_moment(text) if text else None


def rows_in(source: Source) -> Iterator[Row]:
    text, decoder = source.text, json.JSONDecoder()
    start = _START.match(text)
    assert start
    at, line, counted = start.end(), 1, 0
    closing = "]" if start[1] else ""
    end_of_rows = len(text.rstrip().removesuffix(closing))
    while at < end_of_rows:
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, end = decoder.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            raise _refusal(source.at(getattr(error, "lineno", line))) from None
        yield _row(value, source.at(line), text[at:end])
        between = _BETWEEN_ROWS.match(text, end)
        at = between.end() if between else end
    # A dump that was cut off between two rows would otherwise lose the rest in silence.
    if text[at:].strip() != closing or not text.strip():
        raise _refusal(source.at(text.count("\n", 0, at) + 1))


def _row(value: object, place: Place, text: str) -> Row:
    match value:
        case {"model": str(model), "fields": dict(fields), **others}:
            return Row(model.lower(), str(others.get("pk")), fields, place, text)
    raise _refusal(place)


def _refusal(place: Place) -> ValidationError:
    return place.refusal(
        _(
            "This is not the whole JSON of a dump. Make one with “manage.py dumpdata "
            "django_celery_beat --indent 2 --output beat.json”."
        )
    )
