"""Maintains and HTTP tasks from a definition file, through a real worker."""

import json

import psutil

from tests.support.application import TOKEN
from tests.support.parts import wait_for

JOBS = """
import os, time
from dueline import Secret, maintain

@maintain(public=True)
def load(context, key: Secret, days: int = 30):
    print("using", key)
    context.warn("Two rows were odd.")
    return {"days": days, "task": context.task}

@maintain(public=True)
def hang():
    print(os.getpid())
    time.sleep(600)
"""


def test_each_type_ends_as_its_work_did(site, web, application):
    (site.home / "maintains").mkdir(parents=True, exist_ok=True)
    (site.home / "maintains/jobs.py").write_text(JOBS)
    key = {"name": "key", "type": "secret", "value": "hunter2 é"}
    login = {"user": "batch", "password": "hunter2"}
    tasks = {
        "python": {"maintain": "load", "parameters": [key], "postconditions": [{"is_json": True}]},
        "sql": {"maintain": "names", "parameters": [{"name": "prefix", "value": "sq"}]},
        "remote": {"maintain": "close_orders", "server": "shop"},
        "http": {"http": {"url": web.url + "/500/${key}", **login}, "parameters": [key]},
        "slow-python": {"maintain": "hang", "timeout": 1},
        "slow-remote": {"maintain": "hang", "server": "shop", "timeout": 1},
        "slow-http": {"http": f"{web.url}/drip", "timeout": 1},
        "unmet": {"http": web.url, "preconditions": [{"task_succeeded": "slow-http"}]},
    }
    site.apply(
        *({"name": name, "schedules": [{"every": "1d"}], **task} for name, task in tasks.items()),
        servers=[{"name": "shop", "type": "app", "url": application.url, "token": TOKEN}],
        maintains=[
            {"name": "names", "sql": "select name from tasks_task where name like :prefix || '%'"}
        ],
    )
    worker = site.worker()
    wait_for(lambda: sum(bool(row["finished_at"]) for row in site.history()) == len(tasks), 180)
    rows = site.history()
    ended = {row["task"]: row for row in rows}
    assert {name: row["status"] for name, row in ended.items()} == {
        "python": "warning",
        "sql": "ok",
        "remote": "warning",
        "http": "error",
        "slow-python": "timeout",
        "slow-remote": "timeout",
        "slow-http": "timeout",
        "unmet": "skipped",
    }
    assert json.loads(ended["python"]["result"]) == {"days": 30, "task": "python"}
    assert ended["sql"]["result"] == "name\r\nsql\r\n"
    assert site.log(ended["python"]["id"]) == "using ********\n"
    assert site.log(ended["http"]["id"]) == "é /500/******** Basic ********"
    assert "hunter2" not in json.dumps(rows) + worker.output + site.command("export").stdout


def test_a_maintain_that_outlives_its_worker_can_still_be_stopped(site):
    (site.home / "maintains").mkdir(parents=True, exist_ok=True)
    (site.home / "maintains/jobs.py").write_text(JOBS)
    site.apply({"name": "hang", "maintain": "hang"})
    worker = site.worker()
    execution = site.run("hang")
    child = psutil.Process(int(wait_for(lambda: site.log(execution))))
    worker.kill()
    worker.wait()
    site.worker()
    assert child.status() != psutil.STATUS_ZOMBIE
    site.command("stop", execution)
    wait_for(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)
    assert site.ended(execution)["status"] == "stopped"
