"""The Celery executor, with real Celery workers on a real Redis."""

import base64
import json
import os
import signal

import pytest
import redis

from dueline import Client
from tests.scheduler_site.admin.test_approvals_in_a_browser import APPROVERS
from tests.support.homes import python
from tests.support.parts import free_port, is_listening, program, wait_for
from tests.support.site import DUELINE
from tests.tasks.worker.test_process import show_time_zones, sleepers, started, stubborn


@pytest.fixture
def broker(site):
    port = free_port()
    command = [program("redis-server", "redis-server"), "--bind", "127.0.0.1", "--port", str(port)]
    site.start(*command[1:], "--save", "", "--dir", site.folder, program=command[0])
    wait_for(lambda: is_listening(port))
    site.environment["DUELINE_BROKER_URL"] = f"redis://127.0.0.1:{port}/0"
    site.worker("--executor", "celery")
    with redis.Redis("127.0.0.1", port) as client:
        yield client


def start_celery(site):
    arguments = "-A scheduler_site.celery worker -c 2 -l info --without-mingle --without-gossip"
    return site.start(*arguments.split(), program=DUELINE.with_name("celery")).wait_for("ready.")


def test_live_output_stop_timeout_and_an_unset_time_zone_work_through_celery(site, broker):
    site.apply(
        {"name": "stubborn", "command": stubborn(site)},
        {"name": "slow", "command": "sleep 300", "timeout": "1s"},
    )
    site.environment.pop("TZ", None)
    start_celery(site)
    execution = started(site, "stubborn")
    site.command("stop", execution)
    assert site.ended(site.run("slow"))["status"] == "timeout"
    row = site.ended(execution)
    assert (row["status"], row["worker"][:7], sleepers(site)) == ("stopped", "celery@", [])
    assert show_time_zones(site) == ["None"] * 3


def test_a_message_holds_ids_only_and_a_flushed_or_doubled_one_runs_once(site, broker):
    secret = {"name": "token", "type": "secret", "value": "hunter2"}
    site.apply({"name": "once", "command": f"echo x >> {site.folder}/ran", "parameters": [secret]})
    execution = site.run("once")
    message = wait_for(lambda: broker.lindex("dueline", 0))
    assert json.loads(base64.b64decode(json.loads(message)["body"]))[:2] == [[execution, 1], {}]
    broker.delete("dueline")
    broker.rpush("dueline", *[wait_for(lambda: broker.lindex("dueline", 0))] * 3)
    celery = start_celery(site)
    assert site.ended(execution)["status"] == "ok"
    wait_for(lambda: celery.output.count("succeeded in") >= 4)
    assert (site.folder / "ran").read_text() == "x\n"


def test_a_hold_keeps_back_what_is_in_the_broker_already(site, broker):
    site.apply({"name": "once", "command": f"echo x >> {site.folder}/ran"})
    execution = site.run("once")
    wait_for(lambda: broker.lindex("dueline", 0))
    site.command("hold", "once")
    celery = start_celery(site)
    wait_for(lambda: "succeeded in" in celery.output)
    assert site.execution(execution)["status"] == "queued"
    site.command("release", "once")
    assert site.ended(execution)["status"] == "ok"
    assert (site.folder / "ran").read_text() == "x\n"


def test_an_approval_is_awaited_and_an_edit_voids_one_that_is_in_the_broker(site, broker):
    python(site, APPROVERS)
    pay = {"name": "pay", "approval": {"by": ["treasury"]}}
    site.apply(pay | {"command": f"echo old >> {site.folder}/paid"})
    address, token = site.serve("--no-worker"), site.call("token", "ann").stdout
    execution = site.run("pay")
    with Client(address, token=token, timeout=120) as approver:
        approver.approve(execution)
        wait_for(lambda: broker.lindex("dueline", 0))
        site.apply(pay | {"command": f"echo new >> {site.folder}/paid"})
        celery = start_celery(site)
        wait_for(lambda: "succeeded in" in celery.output)
        assert site.execution(execution)["blocked_by"] == "approval"
        approver.approve(execution)
    assert site.ended(execution)["status"] == "ok"
    assert (site.folder / "paid").read_text() == "new\n"


def test_a_killed_celery_workers_execution_is_lost(site, broker):
    site.apply({"name": "stubborn", "command": stubborn(site)})
    celery = start_celery(site)
    execution = started(site, "stubborn")
    os.killpg(celery.pid, signal.SIGKILL)
    assert (site.ended(execution)["status"], sleepers(site)) == ("lost", [])


def test_the_celery_executor_asks_for_its_broker(site):
    done = site.command("worker", "--executor", "celery", exit_code=1)
    assert "Set DUELINE_BROKER_URL" in done.stderr
