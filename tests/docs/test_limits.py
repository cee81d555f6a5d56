import ast
import re
from datetime import timedelta
from pathlib import Path
from pkgutil import resolve_name

from tests.docs.manual import modules, table_rows

UNITS = {"kB": 1000, "MB": 1000**2, "MiB": 1024**2, "min": 60, "days": 86400}
UNLISTED = "-"
SOURCES = [
    line.split(" | ")
    for line in Path(__file__).with_name("limits.txt").read_text().splitlines()
    if line and not line.startswith("#")
]


def constants():
    return [
        f"{module}.{target.id}"
        for module, tree in modules().items()
        for statement in tree.body
        if isinstance(statement, ast.Assign)
        for target in statement.targets
        if isinstance(target, ast.Name) and target.id.isupper()
    ]


def named(names):
    known = constants()
    for name in names.split():
        found = [constant for constant in known if constant.endswith(f".{name}")]
        assert len(found) == 1, f"{name} in limits.txt must name one constant"
        yield found[0]


def value_of(constant):
    value = resolve_name(":".join(constant.rsplit(".", 1)))
    return value.total_seconds() if isinstance(value, timedelta) else value


def figures_in(cell):
    found = re.findall(r"(\d[\d,]*) ?(\w*)", cell)
    return [int(number.replace(",", "")) * UNITS.get(unit, 1) for number, unit in found]


def test_the_figures_of_the_limits_table_are_those_of_the_code():
    table = {
        what: figures_in(limit) for what, limit, _past in table_rows("docs/limits.md") if limit
    }

    assert table == {
        what: list(map(value_of, named(names))) for what, names in SOURCES if what != UNLISTED
    }


def test_every_maximum_in_the_code_has_its_line_in_limits_txt():
    listed = {constant for _what, names in SOURCES for constant in named(names)}

    assert {constant for constant in constants() if ".MAX_" in constant} - listed == set()
