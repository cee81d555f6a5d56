"""The Day: all of one business date for one user. The screen, the command and the route show it."""

from tasks.outlook.day.dates import present_date
from tasks.outlook.day.reading import day_for
from tasks.outlook.day.values import (
    Day,
    DayDeadline,
    DayRun,
    DeadlineState,
    Edge,
    Row,
    State,
    Tone,
)

__all__ = [
    "Day",
    "DayDeadline",
    "DayRun",
    "DeadlineState",
    "Edge",
    "Row",
    "State",
    "Tone",
    "day_for",
    "present_date",
]
