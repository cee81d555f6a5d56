"""`GET days/{date}` and `dueline day`, which give the same."""

import json

import pytest

from tests.support.api import Caller, make_member
from tests.support.definitions import apply, command, refusal

AT_ONE = {"command": "true", "schedules": [{"times": ["01:00"]}], "expected": "30m"}


@pytest.fixture
def ledger(night):
    apply(
        {"name": "extract", "tags": ["eod"], **AT_ONE},
        {"name": "load", "waits_for": ["extract"], "deadline": "02:30", **AT_ONE},
        {"name": "wages", "project": "payroll", **AT_ONE},
        projects=[{"name": "payroll", "worker_host": True}],
    )
    night.at("2027-01-04 01:00")
    return night


def names(answer):
    return [row["task"] for row in answer["tasks"]]


def test_the_route_and_the_command_agree(ledger, api):
    answer = api("GET days/2027-01-04")

    assert answer == api("GET days/today") == json.loads(command("day", "--json")[0])
    load = next(row for row in answer["tasks"] if row["task"] == "load")
    assert (load["status"], load["blocked_by"], load["started_at"]) == ("queued", "waits", None)
    assert load["deadline"] == "2027-01-04T02:30:00+00:00"


def test_a_project_or_a_tag_narrows_it(ledger, api):
    assert names(api("GET days/today?project=payroll")) == ["wages"]
    assert names(json.loads(command("day", "--json", "--tag", "eod")[0])) == ["extract"]


@pytest.mark.parametrize(
    ("asked", "field", "cause"),
    [
        ("2027-02-30", "date", "is not a date"),
        ("9999-12-31", "date", "9999"),
        ("today?project=payroll", "project", "no project named “payroll”"),
        ("today?what_if=wages%3Dfail", "what_if", "no task named “wages”"),
        ("today?what_if=nothing%3Dfail", "what_if", "no task named “nothing”"),
        ("today?what_if=extract", "what_if", "is not a what-if"),
        ("today?what_if=extract%3Dsoon", "what_if", "“soon” is not a duration"),
        ("today?what_if=extract%3D8d", "what_if", "at most 7 days"),
        ("today?what_if=extract%3D1m&what_if=extract%3Dfail", "what_if", "two what-ifs"),
        ("today?" + "&".join(["what_if=extract%3D1m"] * 21), "what_if", "at most 20"),
    ],
)
def test_bad_input_is_refused_with_its_cause(ledger, asked, field, cause):
    viewer = Caller(make_member("viewer", "default"))

    (error,) = viewer(f"GET days/{asked}", status=422)["errors"]

    assert error["field"] == field
    assert cause in error["message"]


def test_the_command_names_a_bad_date(ledger):
    assert "“soon” is not a date" in refusal(command, "day", "--date", "soon")
