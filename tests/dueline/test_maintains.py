import enum
import json
import subprocess
import sys
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

import pytest

from dueline import Context, Failure, Secret, maintain
from dueline import maintains as registry
from dueline.messages import pack_context, unpack_context

MADRID = ZoneInfo("Europe/Madrid")


class Region(enum.Enum):
    NORTH = "north"
    SOUTH = "south"


@pytest.fixture(autouse=True)
def empty_registry(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})


def registered(target, **options):
    assert maintain(public=True, **options)(target) is target
    return registry.public_maintains()[-1]


def test_importing_the_package_imports_neither_httpx_nor_django():
    code = "import sys, dueline; print({'httpx', 'django', 'tasks'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_maintain_is_private_unless_it_says_otherwise():
    maintain(lambda: None)
    maintain(name="other")(lambda: None)
    assert registry.public_maintains() == []


def test_parameters_and_their_types_come_from_the_signature():
    def load(
        ctx: Context,
        day: date,
        key: Secret = "never shown",
        at: "datetime | None" = None,
        days: Annotated[int, "x"] = 30,
        rate: Decimal = Decimal("1.50"),
        dry=False,
        mode: Literal["full", "delta"] = "full",
        region: Region = Region.SOUTH,
        other: "OnlyForTypeCheckers" = None,  # noqa: F821
        **rest,
    ):
        """Load it
        all.

        More.
        """

    info = registered(load).info()
    assert (info.name, info.description) == ("load", "Load it all.")
    assert [(each.name, each.type, each.default, each.choices) for each in info.parameters] == [
        ("day", "date", "", []),
        ("key", "secret", "", []),
        ("at", "datetime", "", []),
        ("days", "integer", "30", []),
        ("rate", "decimal", "1.50", []),
        ("dry", "boolean", "false", []),
        ("mode", "choice", "full", ["full", "delta"]),
        ("region", "choice", "south", ["north", "south"]),
        ("other", "text", "", []),
    ]


def test_values_arrive_in_the_types_that_the_signature_asks_for():
    seen = []

    def load(
        n: int, /, rate: float, dry: bool, region: Region, at: datetime, days: int = 7, **rest
    ):
        seen.extend([n, rate, dry, region, at, days, rest])

    given = {"n": "007", "rate": Decimal("0.5"), "dry": "No", "region": "north", "days": None}
    parameters = given | {"at": "2027-01-09 04:00", "extra": 1}
    registered(load).run(Context(parameters=parameters, due_at=datetime.now(MADRID)))
    at = datetime(2027, 1, 9, 4, tzinfo=MADRID)
    assert seen == [7, 0.5, False, Region.NORTH, at, 7, {"extra": 1}]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [({}, "needs a value for its parameter days"), ({"days": "1.5"}, "must be a valid integer")],
)
def test_a_missing_or_unfit_value_is_named(parameters, message):
    def load(days: int): ...

    with pytest.raises(Failure, match=message):
        registered(load).run(Context(parameters=parameters))


def test_a_callable_class_and_a_coroutine_are_maintains_too():
    class Tidy:
        def __call__(self, context, days: int = 3):
            return f"{context.user} {days}"

    async def fetch():
        return "fetched"

    assert [each.name for each in registered(Tidy, name="tidy").info().parameters] == ["days"]
    assert registered(Tidy).run(Context(user="operator")).result == "operator 3"
    assert registered(fetch).run(Context()).result == "fetched"
    with pytest.raises(TypeError, match="class with __call__"):
        maintain(dict)


def test_text_is_the_result_as_it_is_and_the_rest_is_json():
    @dataclass
    class Total:
        on: date
        amount: Decimal

    assert registered(lambda: '"a"').run(Context()).result_format == "text"
    outcome = registered(lambda: [Total(date(2027, 1, 2), Decimal("1.10"))]).run(Context())
    assert outcome.result_format == "json"
    assert json.loads(outcome.result) == [{"on": "2027-01-02", "amount": "1.10"}]


@pytest.mark.parametrize("make", [lambda: float("nan"), lambda: "x" * (5 * 2**20 + 1)])
def test_a_result_that_cannot_be_kept_is_a_warning(make):
    outcome = registered(make).run(Context())
    assert (outcome.status, outcome.result) == ("warning", "")


def test_a_context_keeps_its_types_and_its_zone_on_the_way_to_another_process():
    due_at = datetime(2027, 10, 31, 2, 30, fold=1, tzinfo=MADRID)
    parameters = {"a": Decimal("1.10"), "b": date(2027, 1, 1), "c": None, "d": True, "e": "x"}
    context = Context(due_at=due_at, parameters=parameters, report={"title": "T"})
    arrived = unpack_context(json.loads(json.dumps(pack_context(context))))
    assert (arrived.due_at.isoformat(), arrived.due_at.tzinfo) == (due_at.isoformat(), MADRID)
    assert (arrived.parameters, arrived.report) == (parameters, {"title": "T"})
