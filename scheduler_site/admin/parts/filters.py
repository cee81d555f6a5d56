"""The form behind a list's query string, and the list's pages."""

import re
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from django import forms
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from scheduler_site.admin.parts.inputs import leave_checks_to_the_server
from scheduler_site.admin.parts.task_choices import ChoiceOfUser

PAGE_SIZE = 50
MAX_PAGE = 100_000
MAX_ID = 2**63 - 1

Row = TypeVar("Row")


class FilterForm(forms.Form):
    """Every field is optional. An invalid field shows its error, and filters nothing."""

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.GET, label_suffix="")
        for field in self.fields.values():
            if isinstance(field, ChoiceOfUser):
                field.offer(request.user)
            field.required = False
            field.widget.attrs["class"] = "dl-input"
            leave_checks_to_the_server(field.widget)

    @property
    def chosen(self) -> dict[str, Any]:
        self.is_valid()
        return {name: value for name, value in self.cleaned_data.items() if value not in ("", None)}


class IdField(forms.IntegerField):
    widget = forms.HiddenInput

    def __init__(self, **options: Any) -> None:
        super().__init__(min_value=0, max_value=MAX_ID, **options)


class PageField(forms.IntegerField):
    widget = forms.HiddenInput

    def __init__(self) -> None:
        super().__init__(min_value=1, max_value=MAX_PAGE)


class PagedForm(FilterForm):
    page = PageField()


def holding(text: str, *fields: str) -> Q:
    """Selects the rows in which one of the fields holds the text, in any letter case."""
    lookup, value = "icontains", text
    if not text.isascii():
        # SQLite, and PostgreSQL in the C locale, know the cases of ASCII letters only.
        lookup, value = "regex", "".join(map(_in_any_case, text))
    return Q(*((f"{name}__{lookup}", value) for name in fields), _connector=Q.OR)


def _in_any_case(character: str) -> str:
    cases = {case for case in (character, character.lower(), character.upper()) if len(case) == 1}
    return f"[{''.join(sorted(cases))}]" if len(cases) > 1 else re.escape(character)


@dataclass
class Page(Generic[Row]):
    rows: list[Row]
    number: int
    has_next: bool


def page_of(rows: QuerySet[Any, Row], form: PagedForm, size: int = PAGE_SIZE) -> Page[Row]:
    """One page of the rows. Reads one extra row, where Django's paginator would count them all."""
    number = form.chosen.get("page", 1)
    found = list(rows[(number - 1) * size : number * size + 1])
    return Page(found[:size], number, len(found) > size)
