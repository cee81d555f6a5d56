"""Detached commands as a user meets them: real workers, a real sshd, and a relay between."""

import time
from datetime import datetime

import pytest

from tasks.masking import mask
from tasks.runtime.chunks import KEPT_BYTES
from tests.support.homes import python
from tests.support.parts import wait_for
from tests.support.relay import Relay
from tests.support.sshd import Sshd, make_key
from tests.tasks.worker.test_adoption import Job, kill

TIMELINE = """
from tasks.engine.queries.timeline import timeline
print(timeline(Execution.objects.get(), 9))
"""
WAITED_FOR_A_DAY = """
from datetime import timedelta
from django.db.models import F
from tasks.models import SystemSettings
SystemSettings.objects.update(slot_wait=3600)
times = {name: F(name) - timedelta(days=1) for name in ("admitted_at", "created_at", "due_at")}
Execution.objects.filter(task__name="stale").update(trigger="schedule", **times)
"""


@pytest.fixture
def own_sshd(request, tmp_path):
    with Sshd(tmp_path / "sshd", *getattr(request, "param", ())) as sshd:
        yield sshd


@pytest.fixture
def job(site):
    job = Job(site)
    yield job
    job.end()


def folders(sshd):
    return [path for path in sshd.home.glob(".dueline-runs/*/*") if path.is_dir()]


def test_a_blip_and_a_new_login_cost_nothing_and_the_execution_tells_of_them(site, job, own_sshd):
    with Relay(own_sshd.port) as relay:
        server = own_sshd.definition(port=relay.port)
        site.apply(job.task(server="box", retries=1, repeatable=True), servers=[server])
        site.worker()
        execution = job.launch()
        relay.cut()
        wait_for(lambda: "Out of touch" in (site.execution(execution)["waits_for"] or ""))
        (own_sshd.folder / "authorized_keys").unlink()
        new_key = make_key(own_sshd.folder / "new_key")
        own_sshd.authorize((own_sshd.folder / "new_key.pub").read_text())
        site.apply(servers=[server | {"private_key": new_key}])
        job.end()
        relay.mend()
        assert (site.ended(execution)["status"], job.starts) == ("ok", 1)
        assert site.log(execution) == "before\nafter\n"
        wait_for(lambda: not folders(own_sshd))


def test_a_command_that_ends_out_of_reach_keeps_the_time_of_its_end(site, job, own_sshd):
    with Relay(own_sshd.port) as relay:
        site.apply(job.task(server="box"), servers=[own_sshd.definition(port=relay.port)])
        site.worker()
        execution = job.launch()
        relay.cut()
        wait_for(lambda: "Out of touch" in (site.execution(execution)["waits_for"] or ""))
        job.end()
        (folder,) = folders(own_sshd)
        wait_for(lambda: list(folder.glob("is.exit.*")))
        ended_at = time.time()
        # The server tells the time only to the second.
        time.sleep(3)
        relay.mend()
        stored = datetime.fromisoformat(site.ended(execution)["finished_at"])
        assert stored.timestamp() < ended_at + 2.5


@pytest.mark.parametrize("log", ["full", "status"])
def test_post_conditions_see_what_was_printed_on_both_sides_of_an_adoption(
    site, job, own_sshd, log
):
    checks = [
        {"output_contains": "before and after"},
        {"output_contains": "first"},
        {"is_json": {}},
    ]
    printing = {"before": """printf '["first", "before a'""", "after": """echo 'nd after"]'"""}
    task = job.task(**printing, server="box", postconditions=checks, log=log)
    site.apply(task, servers=[own_sshd.definition()])
    worker = site.worker()
    execution = job.launch() if log == "full" else site.run("job")
    wait_for(lambda: job.starts)
    kill(worker)
    site.worker()
    job.end()
    assert (site.ended(execution)["status"], job.starts) == ("ok", 1)


@pytest.mark.thorough
def test_long_output_is_freed_on_the_server_and_kept_whole_across_kills(site, job, own_sshd):
    count = 6_000_000
    secret = {"name": "key", "type": "secret", "value": "123456"}
    task = job.task(after=f"seq {count}", server="box", parameters=[secret])
    site.apply(
        task | {"postconditions": [{"output_contains": "2000001"}]}, servers=[own_sshd.definition()]
    )
    worker = site.worker()
    execution = job.launch()
    (folder,) = folders(own_sshd)
    job.go()
    for passed in (1_000_000, 15_000_000):
        wait_for(lambda at=passed: min(int(f.suffix[1:]) for f in folder.glob("out.*")) > at)
        kill(worker)
        worker = site.worker()
    assert site.ended(execution)["status"] == "ok"
    whole = mask("before\n" + "".join(f"{n}\n" for n in range(1, count + 1)), [secret["value"]])
    log = site.log(execution)
    assert python(site, "print(Execution.objects.get().output_bytes)") == str(len(whole))
    assert (log[:KEPT_BYTES] == whole[:KEPT_BYTES], whole.endswith(log[-KEPT_BYTES:])) == (
        True,
        True,
    )


@pytest.mark.parametrize(
    "own_sshd", [["ForceCommand ulimit -c 0; ulimit -f 2; exec sh -s"]], indirect=True
)
def test_output_that_the_server_could_not_keep_is_never_green(site, own_sshd):
    task = {"command": "seq 9999; echo ERROR", "server": "box", "retries": 1}
    checked = task | {"name": "checked", "postconditions": [{"output_lacks": "ERROR"}]}
    site.apply(task | {"name": "plain"}, checked, servers=[own_sshd.definition()])
    site.worker()
    ends = [site.ended(site.run(name)) for name in ("plain", "checked")]
    assert [(end["status"], end["exit_code"]) for end in ends] == [("warning", 0), ("error", 0)]
    assert all("the disk of box was full" in end["detail"] for end in ends)


def test_a_command_that_is_not_detached_says_so_and_is_lost_with_its_worker(site, job, own_sshd):
    (own_sshd.home / ".dueline-runs").touch()
    site.apply(job.task(server="box"), servers=[own_sshd.definition()])
    worker = site.worker()
    execution = job.launch()
    kill(worker)
    (own_sshd.home / ".dueline-runs").unlink()
    site.worker()
    assert (site.ended(execution)["status"], job.starts) == ("lost", 1)
    assert "box could not make a folder" in python(site, TIMELINE)
    wait_for(lambda: not job.is_running)


def test_an_adopted_result_does_not_start_what_has_waited_too_long(site, job, sshd):
    others = [{"name": name, "command": "true"} for name in ("next", "stale")]
    task = job.task(server="box", dependencies=[{"task": "next"}])
    site.apply(task, *others, servers=[sshd.definition()])
    worker = site.worker()
    execution = job.launch()
    kill(worker)
    job.end()
    stale = site.run("stale")
    python(site, WAITED_FOR_A_DAY)
    site.worker()
    assert [site.ended(each)["status"] for each in (execution, stale)] == ["ok", "skipped"]
