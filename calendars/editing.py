"""Changes to calendars. Each sends `calendar_changed` inside its transaction."""

from collections.abc import Container, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import date
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.dates import WEEKDAYS
from django.utils.translation import gettext_lazy as _

from calendars.countries import parse_categories, parse_country, parse_region
from calendars.markets import parse_market
from calendars.models import MAX_DATES, MAX_NAME_LENGTH, Calendar, Holiday
from calendars.signals import calendar_changed, calendar_changing
from calendars.zones import parse_weekdays


class WeekdaysField(forms.Field):
    """Cleans weekday names, ranges or checkbox values to numbers, and to None if left out."""

    widget = forms.CheckboxSelectMultiple(choices=list(WEEKDAYS.items()))

    def to_python(self, value: Any) -> list[int] | None:
        if isinstance(value, list | tuple):
            value = [int(item) if item in map(str, WEEKDAYS) else item for item in value]
        return None if value is None else parse_weekdays(value)


class WordsField(forms.Field):
    """A list of words, given as a list, as comma-separated text, or as ticked boxes."""

    widget = forms.CheckboxSelectMultiple

    def to_python(self, value: Any) -> list[str]:
        items = value if isinstance(value, list | tuple) else [value or ""]
        return [word for item in items for word in str(item).split(",") if word.strip()]


class CalendarForm(forms.ModelForm[Calendar]):
    # Longer than the column, since a country may be given by its name.
    country = forms.CharField(label=_("Country"), required=False, max_length=100)
    region = forms.CharField(label=_("Region"), required=False, max_length=100)
    categories = WordsField(label=_("Further holidays"), required=False)
    market = forms.CharField(label=_("Market"), required=False, max_length=100)
    weekend = WeekdaysField(label=_("Weekend"), required=False)

    class Meta:
        model = Calendar
        fields = [
            "name",
            "description",
            "active",
            "country",
            "region",
            "categories",
            "market",
            "weekend",
            "close_weekends",
        ]

    def clean_country(self) -> str:
        typed = self.cleaned_data["country"]
        return parse_country(typed) if typed else ""

    def clean_region(self) -> str:
        typed, country = self.cleaned_data["region"], self.cleaned_data.get("country")
        if typed and country == "":
            raise ValidationError(_("A region needs its country."))
        return parse_region(typed, country) if typed and country else ""

    def clean_categories(self) -> list[str]:
        typed, country = self.cleaned_data["categories"], self.cleaned_data.get("country")
        if typed and country == "":
            raise ValidationError(_("Categories of holidays need their country."))
        return parse_categories(typed, country) if typed and country else []

    def clean_market(self) -> str:
        typed = self.cleaned_data["market"]
        return parse_market(typed) if typed else ""

    def clean_weekend(self) -> list[int]:
        weekend = self.cleaned_data["weekend"]
        return list(self.instance.weekend if weekend is None else weekend)

    def clean(self) -> dict[str, Any]:
        cleaned = self.cleaned_data
        super().clean()
        if len(cleaned.get("weekend", ())) == 7:
            self.add_error("weekend", _("With every day a weekend, no day is left to work on."))
        return cleaned


@contextmanager
def _changing() -> Iterator[None]:
    with transaction.atomic(), ExitStack() as around:
        calendar_changing.send(Calendar, around=around)
        yield


@_changing()
def save_calendar(
    calendar: Calendar | CalendarForm, dates: Iterable[tuple[date, str]] | None = None
) -> Calendar:
    """Save a calendar or its valid form. `dates`, if given, replace its closed dates."""
    if isinstance(calendar, CalendarForm):
        calendar = calendar.save(commit=False)
        if calendar.pk:
            # The form does not show open dates, so saving it must not undo someone else's change to
            # them.
            calendar.refresh_from_db(fields=["open_dates"])
    calendar.save()
    if dates is not None:
        calendar.dates.all().delete()
        _write(calendar, new_dates(calendar, dates))
    _changed([calendar.pk])
    return calendar


def new_dates(calendar: Calendar, dates: Iterable[tuple[date, str]]) -> dict[date, str]:
    """The given dates that would add or rename a holiday. A blank name keeps the stored name."""
    stored = dict(calendar.dates.values_list("date", "name")) if calendar.pk else {}
    wanted = dict(stored)
    _merge(wanted, dates)
    return {day: name for day, name in wanted.items() if stored.get(day) != name}


@_changing()
def add_dates(calendar: Calendar, dates: Iterable[tuple[date, str]]) -> int:
    """Close these days, even those that are open dates. Returns how many were added or renamed."""
    if new := new_dates(calendar, dates):
        _write(calendar, new)
        _changed([calendar.pk])
    return len(new)


@_changing()
def add_open_dates(calendar: Calendar, dates: Iterable[tuple[date, str]]) -> None:
    """Make these days workdays, even those that the calendar lists as holidays."""
    calendar.refresh_from_db(fields=["open_dates"])
    wanted = calendar.opened
    _merge(wanted, dates)
    removed, _by_model = calendar.dates.filter(date__in=list(wanted)).delete()
    if removed or wanted != calendar.opened:
        calendar.opened = wanted
        calendar.save(update_fields=["open_dates"])
        _changed([calendar.pk])


@_changing()
def remove_dates(calendar: Calendar, dates: Iterable[date]) -> int:
    """Remove closed or open dates, so that these days follow the calendar's settings again."""
    days = set(dates)
    removed, _by_model = calendar.dates.filter(date__in=days).delete()
    removed += _remove_open_dates(calendar, days)
    if removed:
        _changed([calendar.pk])
    return removed


@_changing()
def set_active(calendars: Iterable[Calendar], active: bool) -> int:
    """Activate or deactivate the calendars. Returns how many changed."""
    others = Calendar.objects.filter(pk__in=_ids(calendars)).exclude(active=active)
    if ids := _ids(others):
        others.update(active=active)
        _changed(ids)
    return len(ids)


@_changing()
def delete_calendars(calendars: Iterable[Calendar]) -> None:
    ids = _ids(calendars)
    # Deactivate and signal before deleting, so that receivers can still find the tasks that use
    # these calendars, and already see their days as open.
    Calendar.objects.filter(pk__in=ids).update(active=False)
    _changed(ids)
    Calendar.objects.filter(pk__in=ids).delete()


def _merge(names: dict[date, str], dates: Iterable[tuple[date, str]]) -> None:
    for day, name in dates:
        if len(name) > MAX_NAME_LENGTH or "\0" in name:
            raise ValidationError(
                _("The name of %(day)s must be text of at most %(most)d characters.")
                % {"day": day, "most": MAX_NAME_LENGTH}
            )
        names[day] = name or names.get(day, "")
    if len(names) > MAX_DATES:
        raise ValidationError(_("A calendar can have at most %d dates.") % MAX_DATES)


def _remove_open_dates(calendar: Calendar, days: Container[date]) -> int:
    calendar.refresh_from_db(fields=["open_dates"])
    before = calendar.opened
    calendar.opened = {day: name for day, name in before.items() if day not in days}
    if removed := len(before) - len(calendar.open_dates):
        calendar.save(update_fields=["open_dates"])
    return removed


def _write(calendar: Calendar, dates: dict[date, str]) -> None:
    _remove_open_dates(calendar, dates)
    Holiday.objects.bulk_create(
        [Holiday(calendar=calendar, date=day, name=name) for day, name in dates.items()],
        update_conflicts=True,
        unique_fields=["calendar", "date"],
        update_fields=["name"],
    )


def _ids(calendars: Iterable[Calendar]) -> list[int]:
    return [calendar.pk for calendar in calendars]


def _changed(ids: list[int]) -> None:
    calendar_changed.send(Calendar, calendar_ids=ids)
