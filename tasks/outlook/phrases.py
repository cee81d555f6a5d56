"""Times and lengths of time as a prediction tells them: no more exactly than it knows them."""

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
