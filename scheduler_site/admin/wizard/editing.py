"""One task while it is edited: what is stored, what was posted, and the fields between the two."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar
from uuid import uuid4

from django import forms
from django.http import QueryDict
from django.template.loader import render_to_string

from scheduler_site.admin.wizard import offers
from scheduler_site.admin.wizard.controls import Control, Options
from scheduler_site.definitions.parsing.cleaning import initial_of
from scheduler_site.definitions.parsing.errors import Path, Problem
from scheduler_site.definitions.parsing.shapes import Definition
from scheduler_site.definitions.task.batch_keys import keys_kept_by_plug_ins
from scheduler_site.definitions.task.launch import WATCH_SERVERS
from scheduler_site.definitions.task.stored import StoredTask
from tasks.models import Project, Task
from tasks.models.project import Actor


@dataclass
class Editing:
    user: Actor
    #: The stored task with its secrets, which no control holds. None for a new task.
    stored_task: StoredTask | None
    #: The definition that the page starts from.
    stored: Definition
    posted: QueryDict | None
    #: The project that is chosen on the page.
    project: Project
    #: For a copy, the task that it starts from. Its secrets are not taken over.
    original: StoredTask | None = None
    controls: dict[str, Control] = field(default_factory=dict)
    lists: dict[str, Rows[Any]] = field(default_factory=dict)
    #: Which field or list gave each part of the definition that was read.
    places: dict[Path, str] = field(default_factory=dict)

    @property
    def task(self) -> Task | None:
        return self.stored_task.row if self.stored_task else None

    @property
    def source(self) -> StoredTask | None:
        """The task that the page was filled from: the one that is edited, or a copy's original."""
        return self.stored_task or self.original

    @cached_property
    def own(self) -> Definition:
        """`stored`, without the keys that its type's plug-in has given a meaning of its own."""
        kept = keys_kept_by_plug_ins(self.stored)
        return {key: value for key, value in self.stored.items() if key not in kept}

    @cached_property
    def file_servers(self) -> Options:
        """Where files can be looked for. Every wait for a file offers the same."""
        return offers.servers(self.project, WATCH_SERVERS, offers.own_host(self.project))

    def hide_secret(self, control: Control, secret: str) -> str:
        """Mark the control as a secret. Returns the value to use if the user leaves it blank."""
        control.secret = True
        if self.original:
            control.uncopied_secret = bool(secret)
            return ""
        control.has_secret = bool(secret)
        return secret

    def section(
        self, prefix: str, fields: Mapping[str, forms.Field], stored: Mapping[str, Any]
    ) -> Section:
        section = Section(self)
        for key, form_field in fields.items():
            name = f"{prefix}-{key}" if prefix else key
            section[key] = Control(name, form_field, stored.get(key), self.posted)
            self.controls[name] = section[key]
        return section

    def places_of(self, problem: Problem) -> list[str]:
        """The controls at which the page can show the problem, the most specific first."""
        paths = (problem.path[:length] for length in range(len(problem.path), 0, -1))
        return [self.places[path] for path in paths if path in self.places]


class Section(dict[str, Control]):
    """The controls of one mapping of the definition, by key."""

    def __init__(self, editing: Editing) -> None:
        super().__init__()
        self._editing = editing

    @property
    def set_labels(self) -> str:
        """The labels of the controls that are set, for the heading of a collapsed section."""
        return ", ".join(each.label for each in self.values() if each.stored is not None)

    def read(self, path: Path, *keys: str, keep_blanks: bool = False) -> Definition:
        """With `keep_blanks`, a field that was emptied does not fall back to its default."""
        values = {}
        for key in keys or self:
            control = self[key]
            self._editing.places[(*path, key)] = control.name
            emptied = keep_blanks and not control.secret and initial_of(control.field)
            if control.value != "" or emptied:
                values[key] = control.value
        return values

    def read_changed(self, path: Path) -> Definition:
        """Only what differs from its default, so that an untouched new row gives nothing."""
        values = self.read(path).items()
        return {key: value for key, value in values if not self[key].has_default}


class Row(Protocol):
    template: str

    def read(self, path: Path) -> Any:
        """Its entry in the definition's list, or None if it was left blank."""


@dataclass(frozen=True)
class RowStart:
    prefix: str
    #: Its entry in the stored list, or what a new row starts with.
    stored: Any = None
    #: Its position in the stored list.
    position: int | None = None
    #: What was picked to add it, such as the kind of condition.
    choice: str = ""


RowT = TypeVar("RowT", bound=Row)


class Rows(Generic[RowT]):
    """A list to which the page adds rows. A stored row's key is its position."""

    def __init__(
        self,
        editing: Editing,
        name: str,
        make: Callable[[Editing, RowStart], RowT],
        stored: list[Any] | None,
        blank_if_empty: bool = False,
    ) -> None:
        self.editing, self.name, self._make = editing, name, make
        editing.lists[name] = self
        positions = {str(position): position for position in range(len(stored or ()))}
        keys = list(positions) or ["first"] * blank_if_empty
        self.rows: dict[str, RowT] = {}
        for key in keys if editing.posted is None else editing.posted.getlist(name):
            position = positions.get(key)
            entry = stored[position] if stored and position is not None else None
            self.rows[key] = make(editing, RowStart(f"{name}-{key}", entry, position))

    def __iter__(self) -> Iterator[RowT]:
        return iter(self.rows.values())

    def __len__(self) -> int:
        return len(self.rows)

    def __str__(self) -> str:
        return render_to_string("wizard/rows.html", {"list": self})

    def new_row(self, entry: Any = None, choice: str = "", suggested: bool = False) -> str:
        """A new row as HTML. A `suggested` row is removed when another maintain is chosen."""
        blank = replace(self.editing, posted=None)
        key = f"new{uuid4().hex[:8]}"
        row = self._make(blank, RowStart(f"{self.name}-{key}", entry, None, choice))
        context = {"list": self, "key": key, "row": row, "suggested": suggested}
        return render_to_string("wizard/row.html", context)

    def read(self, path: Path) -> list[Any]:
        self.editing.places[path] = self.name
        entries: list[Any] = []
        for key, row in self.rows.items():
            self.editing.places[(*path, len(entries))] = f"{self.name}-{key}"
            if (entry := row.read((*path, len(entries)))) is not None:
                entries.append(entry)
        return entries
