"""Times, lengths of time and names as a prediction tells them: briefly, and not too exactly."""

from collections.abc import Sequence
from datetime import datetime, tzinfo

from django.utils.translation import gettext as _

from calendars.durations import DAY, HOUR, MINUTE


def about(seconds: float) -> str:
    """Such as "25 min". The sign is dropped."""
    seconds = abs(seconds)
    if round(seconds) < MINUTE:
        return _("%d s") % max(round(seconds), 1 if seconds else 0)
    if seconds >= 2 * DAY:
        return _("%d days") % round(seconds / DAY)
    hours, minutes = divmod(round(seconds / MINUTE), HOUR // MINUTE)
    parts = [_("%d h") % hours if hours else "", _("%d min") % minutes if minutes else ""]
    return " ".join(filter(None, parts))


def time_of_day(moment: datetime, zone: tzinfo | None) -> str:
    return f"{moment.astimezone(zone):%H:%M}"


def listed(names: Sequence[str], most: int = 5) -> str:
    first = ", ".join(names[:most])
    if len(names) <= most:
        return first
    return _("%(names)s and %(count)s more") % {"names": first, "count": f"{len(names) - most:,}"}
