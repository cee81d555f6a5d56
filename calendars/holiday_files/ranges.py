"""Holidays of several days."""

from collections.abc import Iterator
from datetime import date, timedelta


def each_day(first: date, last: date, name: str) -> Iterator[tuple[date, str]]:
    return ((first + timedelta(count), name) for count in range((last - first).days + 1))
