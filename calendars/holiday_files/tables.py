"""Holidays from CSV: a column of dates, and perhaps one of names and one of last days."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from datetime import date
from itertools import islice
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from calendars.dates import DayOrder, readings
from calendars.holiday_files.ranges import each_day
from calendars.models import MAX_DATES

#: The layout is judged by this many rows and columns.
_SAMPLE = 50
_DATE_HEADER = re.compile(r"(holiday |start |first )?date|start|from|first day|fecha|datum|data")
_END_HEADER = re.compile(r"(end|last)( date| day)?|to|until")
_NAME_HEADERS = ("name", "holiday name", "holiday", "title", "subject", "summary", "description")
_NO_NAME = re.compile(r"[\d\W]*|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?\.?", re.I)
_MEANT_AS_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+|\d{8}|\d\d? \w+ \d{4}|\w+ \d\d?,? \d{4}")
#: A spreadsheet's count of days, for the years 1982 to 2091. Where it counts from differs.
_SERIAL_NUMBER = re.compile(r"[3-6]\d{4}([.,]\d+)?")


class _Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""


def read_table(text: str, day_order: DayOrder | None) -> Iterator[tuple[date, str]]:
    separator = max(("\t", ";", ",", "|"), key=lambda candidate: _fit(text, candidate))
    try:
        rows = list(islice(_rows(text, separator), MAX_DATES + _SAMPLE))
    except csv.Error as error:
        raise ValidationError(_("The file cannot be read as CSV: %s.") % error) from error
    header, rows = _split_header(rows)
    dated = Counter(column for row in rows[:_SAMPLE] for column in _date_columns(row))
    if not rows:
        return
    first, last = _date_columns_of(header, dated)
    name = _name_column(header, rows, {first, *dated})
    day_order = day_order or _day_order(rows, [first] if last is None else [first, last])
    for row in rows:
        start = _date(row, first, day_order)
        end = _date(row, last, day_order) if row.cell(last) else start
        if end < start:
            raise ValidationError(_("Line %d ends before it starts.") % row.line)
        yield from each_day(start, end, row.cell(name))


def _rows(text: str, separator: str) -> Iterator[_Row]:
    lines = io.StringIO(text, newline=None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    for cells in reader:
        row = _Row(line, [cell.strip() for cell in cells[:_SAMPLE]])
        # A quotation mark left open swallows the rows below it.
        if any(re.search(r"\n\d+[-/.]\d+[-/.]\d", cell) for cell in row.cells):
            raise csv.Error(_("a quotation mark on line %d is not closed") % line)
        if any(row.cells) and not (row.cells[0].startswith("#") and not _is_header(row)):
            yield row
        line = reader.line_num + 1


def _fit(text: str, separator: str) -> tuple[int, int, int]:
    """The right separator sets the dates apart, and splits the rows that have them."""
    lines = islice(filter(str.strip, io.StringIO(text[:20_000], newline=None)), _SAMPLE)
    rows = [_Row(0, next(csv.reader([line], delimiter=separator))) for line in lines]
    dated = [row for row in rows if _date_columns(row)]
    numbered = sum(any(map(_SERIAL_NUMBER.fullmatch, row.cells)) for row in rows)
    return len(dated), sum(len(row.cells) > 1 for row in dated), numbered


def _date_columns(row: _Row) -> list[int]:
    return [column for column, cell in enumerate(row.cells[:_SAMPLE]) if readings(cell)]


def _titles(row: _Row) -> list[str]:
    return [" ".join(re.findall(r"[^\W_]+", cell.lower())) for cell in row.cells]


def _is_header(row: _Row) -> bool:
    return any(map(_DATE_HEADER.fullmatch, _titles(row))) and not _date_columns(row)


def _split_header(rows: list[_Row]) -> tuple[list[str], list[_Row]]:
    """What stands above the header, or above the first date, is a title."""
    for index, row in enumerate(rows[:_SAMPLE]):
        # A title may hold a date of its own, but two such rows are data.
        if _is_header(row) and sum(bool(_date_columns(above)) for above in rows[:index]) < 2:
            return _titles(row), [other for other in rows[index + 1 :] if other.cells != row.cells]
    for index, row in enumerate(rows[:_SAMPLE]):
        if _date_columns(row) or any(map(_MEANT_AS_DATE.fullmatch, row.cells)):
            return _titles(rows[index - 1]) if index else [], rows[index:]
    for row in rows[:_SAMPLE]:
        for cell in row.cells:
            _refuse_serial_number(row, cell)
    return [], []


def _refuse_serial_number(row: _Row, cell: str) -> None:
    if _SERIAL_NUMBER.fullmatch(cell):
        raise ValidationError(
            _(
                "Line %(line)d: “%(text)s” looks like a spreadsheet's serial number for a date. "
                "Format that column as dates, such as 2027-12-25, and save the file again."
            )
            % {"line": row.line, "text": cell[:60]}
        )


def _date_columns_of(header: list[str], dated: Counter[int]) -> tuple[int, int | None]:
    """The column of first days, and that of last days if there is one."""
    last = next((at for at, title in enumerate(header) if _END_HEADER.fullmatch(title)), None)
    titled = [at for at, title in enumerate(header) if _DATE_HEADER.fullmatch(title)]
    columns = [at for at in titled if at in dated][:1] or [at for at in dated if at != last]
    if len(columns) > 1:
        raise ValidationError(
            _("Several columns hold dates. Head the one to use “date”, and a last day “end”.")
        )
    return (columns or titled or [0])[0], last


def _name_column(header: list[str], rows: list[_Row], dated: set[int]) -> int | None:
    for title in _NAME_HEADERS:
        if title in header and header.index(title) not in dated:
            return header.index(title)
    # Names differ from row to row, unlike a country or a kind of holiday.
    variety = {
        column: len({row.cell(column) for row in rows if not _NO_NAME.fullmatch(row.cell(column))})
        for column in range(max(len(row.cells) for row in rows))
        if column not in dated
    }
    return max(filter(variety.get, variety), key=variety.__getitem__, default=None)


def _day_order(rows: list[_Row], columns: list[int]) -> DayOrder:
    """One date that fits only one order settles it for the file."""
    ambiguous = None
    for row in rows:
        for cell in map(row.cell, columns):
            found = readings(cell)
            if len(found) == 1:
                return next(iter(found))
            if not ambiguous and len(set(found.values())) > 1:
                ambiguous = {"line": row.line, "text": cell}
    if ambiguous:
        raise ValidationError(
            _(
                "Line %(line)d: “%(text)s” could be day first or month first. Choose the day "
                "order (--day-first or --month-first)."
            )
            % ambiguous,
            code="day_order",
        )
    return "day-first"


def _date(row: _Row, column: int | None, day_order: DayOrder) -> date:
    found = readings(row.cell(column))
    if day_order in found:
        return found[day_order]
    _refuse_serial_number(row, row.cell(column))
    message = (
        _("Line %(line)d: “%(text)s” does not fit the file's day order, which is %(order)s.")
        if found
        else _("Line %(line)d: “%(text)s” is not a date. Write it like 2027-12-25.")
    )
    text = row.cell(column) or ", ".join(row.cells)
    raise ValidationError(message % {"line": row.line, "text": text[:60], "order": day_order})
