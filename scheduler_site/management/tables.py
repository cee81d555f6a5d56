"""Tables for the terminal."""

import re
from collections.abc import Iterable, Sequence

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]+")


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """One line a row, whatever the terminal's width, so that grep and cut work on it."""
    cells = [[one_line(cell) for cell in row] for row in [headings, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def one_line(value: object) -> str:
    return "" if value is None else _CONTROL_CHARACTERS.sub(" ", str(value))
