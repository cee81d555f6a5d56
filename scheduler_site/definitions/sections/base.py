"""What the top-level lists other than `tasks` have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

from django import forms
from django.db.models import Model

from scheduler_site import audit
from scheduler_site.definitions.parsing.cleaning import valid_form
from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.shapes import Definition
from scheduler_site.definitions.saving.change import Difference, secret_difference
from scheduler_site.definitions.task.lookup import LookupContext

Stored = TypeVar("Stored", bound=Model)


@dataclass
class Row(Generic[Stored]):
    instance: Stored
    #: What belongs to it in other tables, by its key in the definition.
    parts: dict[str, Any] = field(default_factory=dict)


class Section(ABC, Generic[Stored]):
    key: ClassVar[str]
    noun: ClassVar[str]
    identifier: ClassVar[str] = "name"
    #: An entry's keys.
    keys: ClassVar[tuple[str, ...]]
    model: type[Stored]

    @abstractmethod
    def read(
        self, data: Definition, stored: Row[Stored] | None, names: LookupContext, place: ErrorPath
    ) -> Row[Stored] | None:
        """Read an entry into an unsaved row, and add it to `names` for later entries to use."""

    @abstractmethod
    def definition(self, row: Row[Stored]) -> Definition:
        """The row as an entry of a definition file, without its secrets."""

    @abstractmethod
    def may_compare(self, data: Definition, stored: Row[Stored], names: LookupContext) -> bool:
        """Whether a user who is no administrator may learn that the entry changes nothing.

        Never if it gives a secret, or the answer would confirm a guess.
        """

    def outlasts_import(self, stored: Row[Stored]) -> bool:
        """Whether an importer's entry of the same name leaves it as it is."""
        return False

    def connect(self, names: LookupContext, places: Mapping[str, ErrorPath]) -> None:
        """Settle how the entries name each other, once all are read. `places` has them by name."""
        return

    def load(self, instance: Stored) -> Row[Stored]:
        return Row(instance)

    def secrets(self, row: Row[Stored]) -> dict[str, str]:
        return {}

    def write(self, row: Row[Stored], stored: Row[Stored] | None) -> None:
        row.instance.save()

    def difference(self, before: Row[Stored] | None, after: Row[Stored] | None) -> Difference:
        shown = [self.definition(row) if row else {} for row in (before, after)]
        secrets = [self.secrets(row) if row else {} for row in (before, after)]
        return audit.difference(*shown) | secret_difference(*secrets)

    def filled(
        self,
        form_class: type[forms.ModelForm[Stored]],
        data: Definition,
        stored: Row[Stored] | None,
        place: ErrorPath,
        places: dict[str, ErrorPath] | None = None,
    ) -> Stored | None:
        """A copy of the stored instance, or a new one, as the form leaves it."""
        instance = copy(stored.instance) if stored else self.model()
        return instance if valid_form(form_class, data, place, places, instance=instance) else None


def unless_given(data: Definition, key: str, stored: Row[Any] | None) -> Definition:
    """The data, with the stored value of the boolean `key` if the data leaves it out."""
    if stored and not data.get(key):
        return data | {key: str(getattr(stored.instance, key))}
    return data


def not_default(instance: Model, keys: tuple[str, ...]) -> Definition:
    columns: list[Any] = [instance._meta.get_field(key) for key in keys]
    return {
        column.name: value
        for column in columns
        if (value := getattr(instance, column.name)) != column.get_default()
    }
