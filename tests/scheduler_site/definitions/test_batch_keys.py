"""The keys of the business day, waits, outputs, fan-out and pools, from the file to the rows."""

from datetime import time

import pytest

from scheduler_site.definitions.save import change_task
from scheduler_site.definitions.task.export import task_definition
from tasks.models import FanOut, Task, Wait
from tests.support.definitions import apply, apply_text, command, save

pytestmark = pytest.mark.django_db

BATCH = """
version: 1
servers: [{name: partner, type: ftp, host: ftp.example.com, user: batch}]
pools: [{name: warehouse, size: 3}, {name: 7, size: 0}]
projects: [{name: ledger, unrestricted: true, day_starts: 17:00}]
tasks:
  - name: load
    project: ledger
    command: ./load.sh
    schedules: [{times: [01:00]}]
    waits_for:
      - 2027
      - {task: load, date: previous}
      - {any: [{task: feed, count: 2}, {task: 2027, ends: any, if_not_due: go}]}
      - {file: "/out/A_${DUELINE_BUSINESS_DATE:%Y%m%d}.csv", server: partner, settle: 30s}
    wait_until: 05:00
    uses: {warehouse: 2, 7: all}
    only_if: [{weekday: mon}]
    for_each: {lines_of: files, as: file, at_once: 3}
    parameters:
      - {name: files, source: output, value: 2027.files}
      - {name: day, type: date, value: due, format: "%Y%m%d"}
  - {name: 2027, command: ./list.sh, outputs: [files], day_starts: 00:00}
  - {name: feed, command: ./feed.sh, watch: {path: /in, date_in_name: "%Y%m%d"}}
  - name: tell
    command: ./tell.sh
    waits_for: [load]
    wait_until: 2h
    start_when_ready: true
    for_each: {servers: "web-*"}
"""


def named(name):
    return Task.objects.get(name=name)


def test_every_key_is_stored_and_its_export_applies_as_no_change():
    apply_text(BATCH)
    load, tell = named("load"), named("tell")
    assert list(load.waits.values_list("entry", "awaited__name", "count", "server__name")) == [
        (0, "2027", 1, None),
        (1, "load", 1, None),
        (2, "feed", 2, None),
        (2, "2027", 1, None),
        (3, None, 1, "partner"),
    ]
    assert (load.has_needs, load.item_name, load.fan_out.at_once) == (True, "file", 3)
    assert (load.wait_until_time, load.wait_until_seconds) == (time(5), None)
    assert (tell.wait_until_time, tell.wait_until_seconds, tell.item_name) == (None, 7200, "server")
    assert (load.uses, load.project_day_starts) == ({"warehouse": 2, "7": "all"}, time(17))
    assert (named("2027").day_starts, named("2027").has_needs) == (time(0), False)
    assert named("feed").watch.date_in_name == load.parameters.get(name="day").format == "%Y%m%d"

    apply_text(BATCH)
    apply_text(command("export")[0])
    assert {task.revision for task in Task.objects.all()} == {1}
    assert load.revisions.get().definition == task_definition(load)


def test_leaving_the_keys_out_removes_all_that_they_stored():
    apply_text(BATCH)
    for name in ("tell", "load"):
        task = save({"name": name, "command": "true"}).task
        assert (task.has_needs, task.item_name, task.uses, task.only_if) == (False, "", {}, [])
        assert task.wait_until_time is task.wait_until_seconds is None
    assert (Wait.objects.count(), FanOut.objects.count()) == (0, 0)


def test_tasks_keep_a_copy_of_when_their_projects_day_starts():
    apply_text(BATCH)
    apply(projects=[{"name": "ledger", "day_starts": "07:00"}])
    assert named("load").business_days.starts == time(7)
    assert change_task(named("feed"), {"project": "ledger"}, None).task.project_day_starts == time(
        7
    )
    assert change_task(named("feed"), {"project": "default"}, None).task.project_day_starts is None
