"""The manual's text, and the source that it describes."""

import ast
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PACKAGES = ["calendars", "dueline", "reports", "scheduler_site", "servers", "tasks"]


def table_rows(page):
    """The cells of every table's rows, without the headings."""
    tables = [block for block in (ROOT / page).read_text().split("\n\n") if block.startswith("|")]
    lines = [line for table in tables for line in table.splitlines()[2:]]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


@cache
def modules():
    """The syntax tree of each, by its dotted name."""
    return {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
            path.read_text()
        )
        for package in PACKAGES
        for path in (ROOT / package).rglob("*.py")
    }
