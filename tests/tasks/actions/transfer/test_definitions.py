"""A transfer's settings, and the servers that they name."""

import json
from datetime import datetime, timedelta

import pytest
import yaml
from django.utils import timezone

from scheduler_site import operations
from servers.models import MaintenanceWindow, Server
from tasks.engine import controls, queries
from tasks.errors import Refused
from tasks.models import Execution, Project, Task, Worker
from tests.support.definitions import apply, command, member, problems, save

pytestmark = pytest.mark.django_db

SETTINGS = {"from": "/out/*.csv", "from_server": "bank", "to": "/in", "to_server": "db1"}
SERVERS = [
    {"name": "bank", "type": "ftps", "host": "127.0.0.1", "port": 990},
    {"name": "db1", "host": "127.0.0.1", "user": "batch", "password": "made-up"},
    {"name": "mail", "type": "smtp", "host": "127.0.0.1", "sender": "a@example.com"},
]


@pytest.fixture(autouse=True)
def task(db):
    apply({"name": "send", "transfer": SETTINGS}, servers=SERVERS)
    return Task.objects.get()


def exported():
    return yaml.safe_load(command("export")[0])


def test_it_is_exported_as_given_and_has_its_outputs(task):
    (definition,) = exported()["tasks"]
    assert (definition["transfer"], "outputs" in definition) == (SETTINGS, False)
    assert task.outputs == ["files", "count"]
    save({"name": "send", "transfer": SETTINGS, "outputs": ["files"]})
    assert Task.objects.get().revision == 1
    reader = {"name": "n", "source": "output", "value": "send.count"}
    save({"name": "load", "command": "true", "waits_for": ["send"], "parameters": [reader]})
    assert "outputs" in problems({"name": "send", "transfer": SETTINGS, "outputs": ["rows"]})


def test_implicit_ftps_goes_with_port_990():
    assert Server.objects.get(name="bank").security == "tls"
    ftps = {"type": "ftps", "host": "127.0.0.1"}
    apply(servers=[ftps | {"name": "i", "security": "tls"}, ftps | {"name": "e"}])
    rows = Server.objects.filter(name__in="ie").values_list("name", "port", "security")
    assert list(rows) == [("e", 21, ""), ("i", 990, "tls")]


@pytest.mark.parametrize(
    ("changes", "key", "message"),
    [
        ({"from": "/out/"}, "from", "End it with"),
        ({"from": "/*/a"}, "from", "Only the last part"),
        ({"from": "/out/${day:%Q}"}, "from", "no part of a date"),
        ({"to": "/in/*.csv"}, "to", "no wildcard"),
        ({"to": "/out/", "to_server": "bank"}, "to", "folder that the files are in"),
        ({"after": "move"}, "move_to", "Name the folder"),
        ({"move_to": "/done"}, "move_to", "no effect"),
        ({"after": "move", "move_to": "/out"}, "move_to", "that they are in"),
        ({"to_server": "mail"}, "to_server", "of type smtp"),
        ({"to_server": "nope"}, "to_server", "no server named"),
    ],
)
def test_bad_settings_are_refused(changes, key, message):
    assert message in problems({"name": "t", "transfer": SETTINGS | changes})[f"transfer.{key}"]


def test_each_end_needs_its_grant_on_saving_and_running(engine):
    project = Project.objects.create(name="hr")
    project.servers.set(Server.objects.filter(name="bank"))
    editor = member(["view", "view_commands", "edit"], "hr")
    definition = {"name": "t", "project": "hr", "transfer": SETTINGS}
    assert list(problems(definition, editor)) == ["transfer.to_server"]
    assert list(problems(definition)) == ["transfer.to_server"]
    local = definition | {"transfer": SETTINGS | {"to_server": ""}}
    assert "host" in problems(local, editor)["transfer"]
    project.servers.add(Server.objects.get(name="db1"))
    save(definition, editor)
    project.servers.remove(Server.objects.get(name="db1"))
    command("run", "t")
    engine.run_all()
    assert "db1" in Execution.objects.get(status="error").detail


def test_a_named_server_cannot_go_or_change_its_type_and_its_name_follows(task):
    server = Server.objects.get(name="db1")
    with pytest.raises(Refused, match="in use, by send"):
        operations.delete_servers(None, [server])
    server.type = "app"
    with pytest.raises(Refused, match="in use by the task"), operations.editing(None, server):
        server.save()
    server.type, server.name = "ssh", "db2"
    with operations.editing(None, server):
        server.save()
    assert exported()["tasks"][0]["transfer"]["to_server"] == "db2"
    assert task.revisions.get(number=2).definition["transfer"]["to_server"] == "db2"
    controls.delete([task])
    operations.delete_servers(None, [server])


def test_it_waits_for_the_maintenance_of_either_end_and_fails_on_an_inactive_one(engine):
    now = timezone.now()
    server = Server.objects.get(name="db1")
    MaintenanceWindow.objects.create(server=server, starts_at=now, ends_at=now + timedelta(hours=1))
    command("run", "send")
    assert engine.claim() == []
    assert "maintenance" in str(queries.waits_for(Execution.objects.all()))
    MaintenanceWindow.objects.get().delete()
    operations.set_servers_active(None, [server], False)
    engine.run_all()
    assert Execution.objects.get().detail == "The server db1 is inactive."


def test_the_simulator_knows_of_the_maintenance_of_either_end(engine):
    end = (now := timezone.now()) + timedelta(hours=1)
    server = Server.objects.get(name="bank")
    MaintenanceWindow.objects.create(server=server, starts_at=now, ends_at=end)
    command("run", "send")
    (row,) = json.loads(command("day", "--json")[0])["tasks"]
    assert abs(datetime.fromisoformat(row["expected_start"]) - end) < timedelta(seconds=2)


def test_a_new_transfer_waits_until_no_released_worker_could_claim_it(monkeypatch):
    monkeypatch.setattr("tasks.liveness.released_workers", lambda: [Worker(name="old")])
    assert "0.1.0" in problems({"name": "t", "transfer": SETTINGS})["transfer"]
