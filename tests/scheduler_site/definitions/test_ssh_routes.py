"""`via` and `become` in definitions, on the server's page and in the engine."""

from datetime import timedelta

import pytest
import yaml
from django.urls import reverse
from django.utils import timezone

from dueline import Failure
from scheduler_site import operations
from servers.models import MaintenanceWindow, Server
from tasks import liveness
from tasks.engine import controls
from tasks.errors import Refused
from tasks.models import Execution, Task, Worker
from tests.support.definitions import apply, apply_text, command, problems, refusal
from tests.support.sshd import Sshd

pytestmark = pytest.mark.django_db


def ssh(name, via="", **keys):
    entry = {"name": name, "type": "ssh", "host": name, "user": "batch", "password": "pw"}
    return entry | ({"via": via} if via else {}) | keys


def launch(name="load"):
    controls.launch(Task.objects.get(name=name), "operator")
    return Execution.objects.latest("pk")


def test_a_jump_host_may_come_later_in_the_file_and_an_export_changes_nothing():
    task = {"name": "load", "command": "id", "server": "app", "become": "postgres"}
    apply(task, servers=[ssh("app", "mid", become=["postgres"]), ssh("mid", "top"), ssh("top")])
    assert Server.objects.get(name="app").as_data().via.via.name == "top"
    exported = command("export")[0]
    document = yaml.safe_load(exported)
    assert [each.get("via") for each in document["servers"]] == ["mid", "top", None]
    assert (document["servers"][0]["become"], document["tasks"][0]["become"]) == (
        ["postgres"],
        "postgres",
    )
    assert apply_text(exported)[0] == "No changes.\n"


@pytest.mark.parametrize(
    ("servers", "words"),
    [
        ([ssh("c", "nowhere")], "no server named “nowhere”"),
        ([ssh("c", "c")], "cycle: c → c"),
        ([ssh("b", "a")], "cycle: b → a → b"),
        ([{"name": "f", "type": "ftp", "host": "f"}, ssh("c", "f")], "no SSH server"),
        ([ssh("b", type="ftp")], "jump host of “a”"),
        ([ssh("c", "a", type="ftp")], "does not take this key"),
        ([ssh("b", "c"), ssh("c", "d"), ssh("d", "e"), ssh("e", "f"), ssh("f")], "at most 4"),
        ([ssh("c"), ssh("a", "c", password=None)], "Enter it again"),
        ([ssh("c", become=["-u root"])], "no user's name"),
    ],
)
def test_a_route_that_cannot_be_taken_is_refused(servers, words):
    apply(servers=[ssh("a", "b"), ssh("b")])
    servers = [{key: value for key, value in each.items() if value} for each in servers]
    assert words in refusal(apply, servers=servers)
    assert Server.objects.count() == 2


def test_the_page_sets_a_route_and_refuses_a_cycle_under_a_new_name(admin_client):
    apply(servers=[ssh("a"), ssh("b")])
    a, b = Server.objects.all()
    posted = ssh("a", "b", active="on", become="www, postgres")
    assert admin_client.post(reverse("admin:server", args=[a.pk]), posted).status_code == 302
    a.refresh_from_db()
    assert (a.via, a.become) == (b, ["postgres", "www"])
    assert "a:22 via b" in admin_client.get(reverse("admin:servers")).text
    page = reverse("admin:server", args=[b.pk])
    assert "is reached through it" in admin_client.get(page).text
    assert "cycle: c → a → c" in admin_client.post(page, ssh("c", "a")).text


def test_none_of_it_is_set_while_a_worker_of_the_release_would_ignore_it(monkeypatch, admin_client):
    mail = {"name": "mail", "type": "smtp", "host": "mail", "sender": "a@example.com"}
    apply(servers=[ssh("a", become=["www"]), ssh("b"), mail])
    monkeypatch.setattr(liveness, "released_workers", lambda: [Worker(name="old")])
    report = {"type": "email", "server": "mail", "to": "a@example.com", "attach": "log"}
    task = {"name": "load", "command": "id", "server": "a", "become": "www", "reports": [report]}
    assert list(problems(task)) == ["become", "reports[0].attach"]
    assert "0.1.0" in refusal(apply, servers=[ssh("c", "b")])
    assert "0.1.0" in admin_client.post(reverse("admin:add_server"), ssh("c", "b")).text


def test_a_project_needs_no_grant_of_the_jump_host_and_gets_no_use_of_it(engine, sshd):
    task = {"name": "load", "project": "shop", "command": "true", "server": "box"}
    servers = [sshd.definition(name, host_key=sshd.host_key) for name in ("box", "bastion")]
    servers[0]["via"] = "bastion"
    apply(task, servers=servers, projects=[{"name": "shop", "servers": ["box"]}])
    launch()
    engine.run_all()
    assert Execution.objects.get().status == "ok"
    assert "not granted the server bastion" in problems(task | {"server": "bastion"})["server"]


def test_a_jump_host_is_deleted_only_with_what_lies_behind_it():
    apply(servers=[ssh("z", "bastion"), ssh("bastion")])
    with pytest.raises(Refused, match="in use, by z"):
        operations.delete_servers(None, Server.objects.filter(name="bastion"))
    operations.delete_servers(None, Server.objects.all())
    assert not Server.objects.exists()


def test_a_jump_host_in_maintenance_holds_tasks_and_an_inactive_one_fails_them(engine):
    task = {"name": "load", "command": "id", "server": "app"}
    apply(task, servers=[ssh("app", "mid"), ssh("mid", "top"), ssh("top"), ssh("other", "top")])
    now, top = timezone.now(), Server.objects.get(name="top")
    hour = {"starts_at": now, "ends_at": now + timedelta(hours=1)}
    MaintenanceWindow.objects.create(server=Server.objects.get(name="other"), **hour)
    window = MaintenanceWindow.objects.create(server=top, **hour)
    assert len(MaintenanceWindow.objects.ends()) == 4
    execution = launch()
    assert not engine.claim()
    window.delete()
    operations.set_servers_active(None, [top], False)
    engine.run_all()
    execution.refresh_from_db()
    assert (execution.status, execution.detail) == (
        "error",
        "The jump host top of app is inactive.",
    )


@pytest.mark.django_db(transaction=True)
def test_a_host_that_only_forwards_passes_its_test_once_it_is_a_jump_host(tmp_path):
    with Sshd(tmp_path, "MaxSessions 0") as bastion:
        apply(servers=[bastion.definition("bastion")])
        with pytest.raises(Failure, match="Logged in"):
            operations.check(None, Server.objects.get())
        apply(servers=[ssh("app", "bastion")])
        assert "does not need to" in operations.check(None, Server.objects.get(name="bastion"))


def test_only_a_listed_user_can_be_become_and_only_over_ssh():
    apply(servers=[ssh("web-1", become=["www"]), ssh("web-2")])
    task = {"name": "load", "command": "id", "become": "www"}
    assert "only over SSH" in problems(task)["become"]
    assert "on web-1." in problems(task | {"server": "web-1", "become": "root"})["become"]
    assert "on web-2." in problems(task | {"for_each": {"servers": "web-*"}})["become"]


def test_the_tasks_page_says_whom_it_becomes(admin_client):
    task = {"name": "load", "command": "id", "server": "a", "become": "postgres"}
    apply(task, servers=[ssh("a", become=["postgres"])])
    assert "postgres" in admin_client.get(reverse("admin:task", args=[Task.objects.get().pk])).text


def test_a_user_who_is_taken_off_the_list_is_not_become(engine, sudo_box):
    user, box = sudo_box.allowed, sudo_box.definition(host_key=sudo_box.host_key)
    task = {"command": "id -un", "become": user, "postconditions": [{"output_contains": user}]}
    tasks = [
        task | {"name": "load", "server": "box"},
        task | {"name": "all", "for_each": {"servers": "b*"}},
    ]

    def endings():
        launch("load"), launch("all")
        engine.run_all()
        newest = Execution.objects.order_by("-pk")[:3]
        return {(each.status, each.detail) for each in newest if each.server_id}

    apply(*tasks, servers=[box | {"become": [user]}])
    assert endings() == {("ok", "")}
    assert f"become {user}." in operations.check(None, Server.objects.get())
    said = apply_text(yaml.safe_dump({"servers": [box | {"become": [sudo_box.forbidden]}]}))
    assert "fail from now on: all, load" in "".join(said)
    assert endings() == {("error", f"The server box does not list {user} as a user to become.")}
    with pytest.raises(Failure, match="sudo refused"):
        operations.check(None, Server.objects.get())
    apply(tasks[0] | {"description": "It can still be edited."})
