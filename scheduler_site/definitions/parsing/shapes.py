"""The shape of a definition: mappings with known keys, lists, and text."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date, time
from difflib import get_close_matches
from typing import Any

from django.utils.text import Truncator
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from dueline.signatures import BOOLEANS
from scheduler_site.definitions.parsing.errors import ErrorPath

MAX_NESTING = 20
MAX_TEXT = 1_000_000
MAX_LIST = 10_000
NAMES_SHOWN = 10
_QUOTED_LENGTH = 80

Definition = dict[str, Any]

#: PostgreSQL cannot store a NUL, and neither database can store a lone surrogate.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def as_typed(value: Any, place: ErrorPath) -> Any:
    """A copy in which every scalar is storable text, as if read from YAML, and nulls are gone."""
    if isinstance(value, str):
        if len(value) > MAX_TEXT:
            place.refuse(_("A text may have at most %s characters.") % f"{MAX_TEXT:,}")
        elif _UNSTORABLE.search(value):
            place.refuse(_("This text holds a NUL or another character that cannot be stored."))
        else:
            return str(value)
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, date | time):
        return value.isoformat()
    if not isinstance(value, Mapping | list | tuple):
        return "" if value is None else str(value)
    if len(place.path) > MAX_NESTING:
        place.refuse(_("This is nested more than %d levels deep.") % MAX_NESTING)
        return ""
    if isinstance(value, Mapping):
        items = ((as_typed(key, place), item) for key, item in value.items() if item is not None)
        return {key: as_typed(item, place.at(key)) for key, item in items}
    return [as_typed(item, place.at(index)) for index, item in enumerate(value)]


def quoted(text: object) -> str:
    shown = str(text)
    # Truncator takes each character in turn, and an import quotes names by the ten thousand.
    is_plain = len(shown) <= _QUOTED_LENGTH and shown.isascii()
    return f"“{shown if is_plain else Truncator(shown).chars(_QUOTED_LENGTH)}”"


def listed(names: Sequence[str], hidden: int = 0) -> str:
    """The first few names. `hidden` counts tasks that the reader may not view."""
    parts = list(names[:NAMES_SHOWN])
    if len(names) > NAMES_SHOWN:
        parts.append(_("and %d more") % (len(names) - NAMES_SHOWN))
    if hidden:
        parts.append(ngettext("%d hidden task", "%d hidden tasks", hidden) % hidden)
    return ", ".join(parts)


def nearest(word: str, known: Collection[str]) -> str:
    """A sentence that offers the nearest known word or, with none near, all of them."""
    near = get_close_matches(word[:100].lower(), known, n=1, cutoff=0.6 if len(known) < 16 else 0)
    if near:
        return _("Did you mean %s?") % quoted(near[0])
    return _("Known here: %s.") % ", ".join(known)


def mapping(value: Any, keys: Collection[str], place: ErrorPath) -> Definition | None:
    """The known keys of a mapping, or None if it is no mapping."""
    if not isinstance(value, dict):
        place.refuse(
            _("Give keys with values here, such as %s.") % quoted(f"{[*keys, 'key'][0]}: …")
        )
        return None
    for key in value:
        if key not in keys:
            place.at(key[:100]).refuse(f"{_('Unknown key %s.') % quoted(key)} {nearest(key, keys)}")
    return {key: item for key, item in value.items() if key in keys}


def entries(
    data: Definition, key: str, place: ErrorPath, limit: int = MAX_LIST
) -> Iterator[tuple[Any, ErrorPath]]:
    """The entries of the list under this key, each with its place."""
    value = data.get(key) or []
    if not isinstance(value, list):
        place.at(key).refuse(_("Give a list here: each entry starts with “- ”."))
    elif len(value) > limit:
        place.at(key).refuse(_("This list may have at most %s entries.") % f"{limit:,}")
    else:
        for index, entry in enumerate(value):
            yield entry, place.at(key, index)


def entry_name(entry: Any, identifier: str) -> str:
    """Empty if it is missing or no text, which is left for the entry's form to refuse."""
    name = entry.get(identifier) if isinstance(entry, dict) else None
    return name.strip() if isinstance(name, str) else ""


def refuse_twin(name: str, first_place: str, place: ErrorPath) -> None:
    place.refuse(
        _("%(name)s is defined twice, first as %(place)s.")
        % {"name": quoted(name), "place": first_place}
    )


def text(value: Any, place: ErrorPath) -> str:
    if isinstance(value, str):
        return value
    place.refuse(_("Give one text here. Put it in quotes if it starts with “[” or “{”."))
    return ""


def name_at(data: Definition, key: str, place: ErrorPath) -> str:
    return text(data[key], place.at(key)).strip() if key in data else ""


def yes_or_no(value: Any, place: ErrorPath) -> bool:
    answer = BOOLEANS.get(str(value).strip().lower())
    if answer is None:
        place.refuse(_("%s is neither true nor false.") % quoted(value))
    return bool(answer)
