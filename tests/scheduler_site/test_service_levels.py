"""Service levels on the page, in the command, the route and the CSV."""

import csv
import json
from datetime import time

import pytest

from tests.support.api import Caller
from tests.support.definitions import command, refusal
from tests.support.factories import make_task
from tests.support.screens import words

FORMULA = '=HYPERLINK("x") <b>'


@pytest.fixture(autouse=True)
def two_nights(night, other_project):
    nightly = {"schedules": [{"times": ["01:00"]}], "deadline": time(6)}
    make_task("archive", **nightly)
    make_task(FORMULA, tags=["eod"], **nightly)
    make_task("salaries", project=other_project, tags=["secret"], **nightly)
    for day, ends in [(4, "06:10"), (5, "06:30")]:
        night.at(f"2027-01-0{day} 01:00")
        night.end("archive")
        night.end("salaries", "error")
        night.at(f"2027-01-0{day} {ends}")
        night.end(FORMULA)


def test_the_command_prints_a_table():
    heading, first, *_ = (line.split() for line in command("sla")[0].splitlines())
    assert heading[:5] == ["TASK", "DUE", "MET", "LATE", "FAILED"]
    assert " ".join(first) == f"{FORMULA} 2 0 2 0 0 0 06:20 06:00 -20 min -30 min"
    assert command("sla", "--month", "2026-11") == ("", "No task has been due in 2026-11.\n")
    assert "is not a month" in refusal(command, "sla", "--month", "November")
    assert "no project named" in refusal(command, "sla", "--project", "nowhere")


def test_the_csv_keeps_a_name_from_being_a_formula_and_a_margin_a_number(admin_client):
    text = command("sla", "--month", "2027-01", "--csv", "--tag", "eod")[0]
    (row,) = csv.DictReader(text.splitlines())
    assert (row["task"], row["typical_margin_seconds"]) == (f"'{FORMULA}", "-1200")
    assert (row["month"], row["late"], row["trend_seconds"]) == ("2027-01", "2", "")
    download = admin_client.get("/service-levels/csv/?month=2027-01&tag=eod")
    assert download.content.decode("utf-8-sig") == text
    assert admin_client.get("/service-levels/csv/?month=13").status_code == 400


def test_the_route_gives_what_the_command_does(api):
    answer = api("GET sla/2027-01?project=payroll")
    printed = json.loads(command("sla", "--json", "--project", "payroll")[0])
    assert [date["result"] for date in answer["tasks"][0].pop("dates")] == ["failed"] * 2
    assert printed["tasks"][0].pop("dates")[0]["deadline"] == "2027-01-04T06:00:00+00:00"
    assert answer == printed
    assert api.faulty_fields("GET sla/2027") == ["month"]


def test_the_page_puts_the_worst_first(admin_client):
    response = admin_client.get("/service-levels/")
    assert "2 of 6 dates met (33.3%)" in words(response)
    names = [row["task"].name for row in response.context["page"].rows]
    assert names == [FORMULA, "salaries", "archive"]
    assert FORMULA not in response.text
    assert "is not a month" in words(admin_client.get("/service-levels/?month=soon"))
    assert "No task has been due" in words(admin_client.get("/service-levels/?month=2026-11"))


def test_another_projects_task_is_in_no_row_total_or_filter(client_with):
    client = client_with("viewer")
    page = client.get("/service-levels/")
    assert "2 of 4 dates met (50%)" in words(page)
    answer = Caller(client.user).send("GET sla/2027-01")
    for response in (page, client.get("/service-levels/csv/"), answer):
        assert "archive" in response.text
        assert "salaries" not in response.text
        assert "secret" not in response.text
