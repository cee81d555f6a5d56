"""A `for_each` over several real SSH servers, through the whole lifecycle."""

from contextlib import ExitStack

import pytest

from servers.models import Server
from tasks.engine import controls
from tasks.models import Execution, FanOut, Project
from tests.support.factories import make_task
from tests.support.sshd import Sshd

REPORT = 'cd; echo x >> runs; [ ! -e broken ] && echo "homes=$host $HOME" >> "$DUELINE_OUTPUT"'


@pytest.fixture
def project(db):
    """It may not use the worker's own host."""
    return Project.objects.create(name="web")


def grant(project, sshd, name, **changes):
    server = Server.objects.create(**sshd.definition(name, host_key=sshd.host_key, **changes))
    project.servers.add(server)
    return server


def test_each_item_runs_on_its_server_and_resume_repeats_only_a_failure(engine, project, tmp_path):
    with ExitStack() as stack:
        hosts = {f"web-{n}": stack.enter_context(Sshd(tmp_path / str(n))) for n in (1, 2, 3)}
        ids = {name: grant(project, sshd, name).pk for name, sshd in hosts.items()}
        grant(project, hosts["web-1"], "web-off", active=False)
        Server.objects.create(**hosts["web-1"].definition("web-not-granted"))
        for_each = {"servers": "web-[1-9no]*", "as": "host"}
        task = make_task("report", REPORT, project=project, for_each=for_each, outputs=["homes"])
        (broken := hosts["web-2"].home / "broken").touch()

        parent = controls.launch(task, "operator")
        engine.run_all()
        items = Execution.objects.filter(parent=parent).order_by("item")
        assert dict(items.values_list("item", "server_id")) == ids
        assert [item.status for item in items] == ["ok", "error", "ok"]

        broken.unlink()
        resumed = controls.resume(Execution.objects.get(pk=parent.pk), "operator")
        engine.run_all()

    resumed.refresh_from_db()
    assert resumed.has_succeeded
    assert [(sshd.home / "runs").read_text().count("x") for sshd in hosts.values()] == [1, 2, 1]
    lines = [f"{name} {sshd.home}" for name, sshd in hosts.items()]
    assert sorted(resumed.outputs["homes"].split("\n")) == lines


def test_a_servers_item_does_not_run_on_the_worker_after_an_edit(engine, sshd, tmp_path):
    Server.objects.create(**sshd.definition("web-1"))
    task = make_task("wipe", f"touch {tmp_path}/ran", for_each={"servers": "web-*"})
    controls.launch(task, "operator")
    engine.run(*engine.claim())
    FanOut.objects.update(servers="", values=["north"])
    engine.run_all()
    assert task.executions.get(item="web-1").status == "error"
    assert not (tmp_path / "ran").exists()
