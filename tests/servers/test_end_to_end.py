"""A real worker, with commands on its own host and on an sshd."""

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


def test_a_timeout_and_a_stop_from_another_process_leave_nothing(site, sshd):
    tasks = [
        stubborn_task(f"{end}-{place}", site.folder, timeout=timeout, **where)
        for end, timeout in [("timeout", "2s"), ("stopped", "1h")]
        for place, where in PLACES.items()
    ]
    site.apply(*tasks, servers=[sshd.definition()])
    site.worker()
    # The SSH task that has time opens the connection for the one that has not.
    executions = {task["name"]: launch(site, task["name"]) for task in reversed(tasks)}
    for place in PLACES:
        site.command("stop", executions[f"stopped-{place}"])
    for name, execution in executions.items():
        assert site.ended(execution)["status"] == name.split("-")[0]
        wait_until_gone(site.folder / name)


def test_a_killed_worker_leaves_nothing_here_or_on_the_server(site, sshd):
    tasks = [stubborn_task(place, site.folder, **where) for place, where in PLACES.items()]
    site.apply(*tasks, servers=[sshd.definition()])
    worker = site.worker()
    for place in PLACES:
        launch(site, place)
    worker.kill()
    for place in PLACES:
        wait_until_gone(site.folder / place)
