"""A real worker, with commands on its own host and on an sshd."""

from itertools import product

from tests.support.hosts import is_alive, pids_in
from tests.support.parts import wait_for

STUBBORN = "trap '' TERM; sleep 300 & echo $! >>$pids; sleep 300 & echo $! $$ >>$pids; wait"
PLACES = {"local": {}, "ssh": {"server": "box"}}


def stubborn_task(name, folder, **options):
    parameters = [{"name": "pids", "value": str(folder / name)}]
    return {"name": name, "command": STUBBORN, "parameters": parameters, **options}


def launch(site, name):
    execution = site.run(name)
    wait_for(lambda: len(pids_in(site.folder / name)) == 3)
    return execution


def wait_until_gone(path):
    wait_for(lambda: not any(map(is_alive, pids_in(path))))


def test_a_timeout_and_a_stop_by_any_worker_leave_nothing_here_or_on_the_server(site, sshd):
    tasks = [
        stubborn_task(f"{end}-{place}", site.folder, timeout=timeout, **where)
        for end, timeout in [("timeout", "2s"), ("stopped", "1h"), ("killed", "1h")]
        for place, where in PLACES.items()
    ]
    site.apply(*tasks, servers=[sshd.definition()])
    worker = site.worker(DUELINE_GRACE="1")
    # The SSH tasks that have time open the connection for the one that has not.
    executions = {task["name"]: launch(site, task["name"]) for task in reversed(tasks)}
    for place in PLACES:
        site.command("stop", executions[f"stopped-{place}"])
    for end, place in product(["timeout", "stopped"], PLACES):
        assert site.ended(executions[f"{end}-{place}"])["status"] == end
        wait_until_gone(site.folder / f"{end}-{place}")

    left = [site.folder / f"killed-{place}" for place in PLACES]
    worker.kill()
    worker.wait()
    site.worker(DUELINE_GRACE="1")
    assert all(is_alive(pid) for path in left for pid in pids_in(path))
    for place in PLACES:
        site.command("stop", executions[f"killed-{place}"])
    for path in left:
        wait_until_gone(path)
