"""A value of a Rundeck export, with its line. It remembers which keys have been read."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from django.utils.translation import gettext as _

from dueline.signatures import BOOLEANS
from scheduler_site.definitions.importers.frame.sources import Place
from scheduler_site.definitions.importers.frame.unusable import Unusable
from scheduler_site.definitions.parsing.shapes import quoted
from tasks.masking import storable

#: The line of a key in a mapping, or of a position in a list.
LineOf = Callable[[Any, str | int], int | None]


@dataclass(slots=True)
class Entry:
    """A key that is missing gives an empty entry, at the line of the mapping that lacks it."""

    value: Any
    place: Place
    line_of: LineOf
    key: str = ""
    #: Each mapping's id with a key of it. True if what lies below the key counts as read too.
    _read: dict[tuple[int, str], bool] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.value.strip() if isinstance(self.value, str) else self.value)

    def __getitem__(self, key: str) -> Entry:
        if not isinstance(self.value, dict):
            if self:
                raise self._wrong(_("keys with values"))
        elif key in self.value:
            self._read.setdefault((id(self.value), key), False)
            return self._below(key, self.value[key])
        return Entry(None, self.place, self.line_of, key, self._read)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.value, dict)

    @property
    def names(self) -> list[str]:
        if self and not self.is_mapping:
            raise self._wrong(_("keys with values"))
        return list(self.value) if self else []

    def whole(self, key: str) -> Entry:
        """The entry of a key that gets one note for all that lies below it."""
        entry = self[key]
        self.accept(key)
        return entry

    def accept(self, *keys: str) -> None:
        """These keys need no note: they have no effect here, or another note covers them."""
        self._read.update(((id(self.value), key), True) for key in keys)

    def items(self) -> list[Entry]:
        """Rundeck takes a single value in many places for a list of one."""
        if isinstance(self.value, list):
            return [self._below(index, item) for index, item in enumerate(self.value)]
        return [self] if self else []

    def apart(self) -> Entry:
        """With its own record of what is read, since an alias can share a mapping between jobs."""
        return Entry(self.value, self.place, self.line_of, self.key)

    @property
    def as_typed(self) -> str:
        if not isinstance(self.value, str):
            if self.value:
                raise self._wrong(_("one text"))
            return ""
        if self.value != storable(self.value):
            raise self._wrong(_("text without a NUL"))
        return self.value.replace("\r\n", "\n")

    @property
    def text(self) -> str:
        return self.as_typed.strip()

    def is_true(self, default: bool = False) -> bool:
        answer = BOOLEANS.get(self.text.lower()) if self else default
        if answer is None:
            raise self._wrong(_("true or false"))
        return answer

    def number(self, most: int) -> int | None:
        """None unless it is a whole number from 0 to `most`."""
        is_number = re.fullmatch(r"[0-9]{1,9}", self.text)
        return int(self.text) if is_number and int(self.text) <= most else None

    def unread(self) -> Iterator[Entry]:
        """The entries below it that hold something and were never asked for."""
        if isinstance(self.value, list):
            for item in self.items():
                yield from item.unread()
        elif self.is_mapping:
            for key, value in self.value.items():
                is_whole = self._read.get((id(self.value), key))
                if is_whole is None and _holds_something(value):
                    yield self._below(key, value)
                elif is_whole is False and not isinstance(value, str):
                    yield from self._below(key, value).unread()

    def _below(self, step: str | int, value: Any) -> Entry:
        line = self.line_of(self.value, step)
        place = Place(self.place.file, line) if line else self.place
        key = step if isinstance(step, str) else self.key
        return Entry(value, place, self.line_of, key, self._read)

    def _wrong(self, expected: str) -> Unusable:
        return Unusable(
            self.place,
            _("%(key)s must be %(expected)s. Correct it and import again.")
            % {"key": quoted(self.key or "job"), "expected": expected},
        )


def _holds_something(value: Any) -> bool:
    if isinstance(value, dict | list):
        # A plug-in without settings is a key with an empty mapping.
        return bool(value)
    return value is not None and value.strip() != ""
