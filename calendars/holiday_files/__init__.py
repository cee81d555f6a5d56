"""Holidays from a CSV or an iCalendar file."""

from datetime import date

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from calendars.dates import DAY_FIRST, MONTH_FIRST, DayOrder
from calendars.holiday_files.ics import read_ics
from calendars.holiday_files.tables import read_table
from calendars.models import MAX_DATES, MAX_NAME_LENGTH

MAX_BYTES = 5 * 1024 * 1024
_DAY_ORDERS: dict[str, DayOrder] = {"d": DAY_FIRST, "m": MONTH_FIRST}


def read_holidays(
    data: bytes, *, day_order: str | None = None, encoding: str = "utf-8-sig"
) -> list[tuple[date, str]]:
    """Each date once, in order. `day_order` is "day-first" or "month-first"."""
    if len(data) > MAX_BYTES:
        raise ValidationError(_("A holiday file can be at most 5 MB."))
    text = _decode(data, encoding)
    if text.lstrip()[:15].upper() == "BEGIN:VCALENDAR":
        found = read_ics(text.strip())
    else:
        found = read_table(text, _DAY_ORDERS[day_order[0]] if day_order else None)
    names: dict[date, dict[str, None]] = {}
    for count, (day, name) in enumerate(found):
        if count >= MAX_DATES:
            raise ValidationError(_("A holiday file can give at most %d dates.") % MAX_DATES)
        names.setdefault(day, {})[" ".join(name[: 2 * MAX_NAME_LENGTH].split())] = None
    if not names:
        raise ValidationError(_("The file has no dates. Write them like 2027-12-25, one a row."))
    return [(day, "; ".join(filter(None, names[day]))[:MAX_NAME_LENGTH]) for day in sorted(names)]


def _decode(data: bytes, encoding: str) -> str:
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise ValidationError(_("“%s” is not a text encoding.") % encoding) from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise ValidationError(
            _(
                "The file is not text in %s. Save it as CSV in UTF-8, or name its encoding, "
                "such as cp1252 or utf-16."
            )
            % encoding.removesuffix("-sig"),
            code="encoding",
        )
    return text
