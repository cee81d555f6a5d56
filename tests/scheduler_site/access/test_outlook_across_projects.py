"""Another project's tasks shape every prediction, and must show in none."""

from datetime import time

import pytest
from django.utils import timezone

from tasks.engine.controls import risks
from tasks.outlook.risk.foresight import foresee
from tests.support.api import Caller
from tests.support.definitions import member
from tests.support.factories import make_task

AT_ONE = [{"times": ["01:00"]}]


@pytest.mark.parametrize("ending", [None, "error"])
def test_no_page_or_route_names_or_counts_them(night, other_project, client, ending):
    theirs = {"schedules": AT_ONE, "project": other_project, "tags": ["secret-tag"]}
    wages = make_task("secret-wages", expected=3600, locks=["db"], deadline=time(2), **theirs)
    step = make_task("step", deadline=time(2))
    make_task("secret-flow", members=[step], waits_for=[wages], **theirs)
    load = make_task("load", schedules=AT_ONE, waits_for=[wages], deadline=time(2), expected=600)
    make_task("secret-after", waits_for=[load], deadline=time(2), **theirs)
    locked = make_task("locked", schedules=[{"times": ["01:05"]}], locks=["db"], deadline=time(2))
    for moment in ("01:00", "01:05"):
        night.at(f"2027-01-04 {moment}")
    if ending:
        night.end(wages.name, ending)
    risks.follow(foresee(timezone.now()), timezone.now())
    api = Caller(member("viewer", "default"))
    client.force_login(api.user)
    addresses = [
        *("/", "/tasks/", "/forecast/", "/service-levels/", "/service-levels/csv/"),
        *("/day/", "/day/summary/", "/day/?view=graph", "/day/?what_if=load%3Dfail"),
        *(f"{page}/tasks/{task.pk}/" for page in ("", "/day") for task in (load, step, locked)),
    ]
    routes = ["days/today", "sla/2027-01", "tasks", "tasks/load"]

    answers = {address: client.get(address) for address in addresses}
    answers |= {route: api.send(f"GET {route}") for route in routes}

    assert {answer.status_code for answer in answers.values()} == {200}
    assert [where for where, answer in answers.items() if b"secret-" in answer.content] == []
    assert b"At risk" in answers["/"].content
    assert sum(answers["days/today"].json()["counts"].values()) == 3
    assert {row["project"] for row in answers["sla/2027-01"].json()["tasks"]} == {"default"}
    refusals = [
        api.send(f"GET days/today?what_if={name}%3Dfail") for name in (wages.name, "nothing")
    ]
    assert refusals[0].text.replace(wages.name, "nothing") == refusals[1].text
