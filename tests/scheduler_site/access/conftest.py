"""Two projects, with one of everything in `ledger` and a secret wherever one can be kept.

Whatever belongs to that project has "ledger" in its name, and each secret has "hush" in it.
"""

import socket
from types import SimpleNamespace

import pytest
from django.contrib.auth.models import Group

from calendars.models import Calendar
from reports.models import InboxItem
from scheduler_site import operations
from scheduler_site.definitions.apply import apply_document
from servers.models import MaintenanceWindow, Server
from tasks.models import Execution, Pool, Property, Role, SqlMaintain, Task
from tests.support.api import Caller, make_member


def definitions(port):
    address = {"host": "127.0.0.1", "port": port}
    login = {**address, "user": "batch", "password": "hush-server"}
    url = f"http://127.0.0.1:{port}/"
    window = {"start": "2099-01-01 02:00", "end": "2099-01-01 03:00"}
    servers = [
        {"name": "ledger-db", "type": "ssh", **login},
        {"name": "ledger-ftp", "type": "ftp", **login},
        {"name": "ledger-mail", "type": "smtp", "sender": "dueline@example.com", **login},
        {"name": "ledger-app", "type": "app", "url": url, "token": "hush-application-token-" * 2},
        {"name": "ledger-spare", "type": "ssh", "maintenance": [window], **login},
    ]
    close = {
        "name": "ledger-close",
        "command": 'echo "$given $stored" ledger-out"put"; exit 1 # ledger-command',
        "calendar": "holidays",
        "uses": {"warehouse": 1},
        "parameters": [
            {"name": "given", "type": "secret", "source": "variable", "value": "hush-default"},
            {"name": "stored", "type": "secret", "source": "property", "value": "ledger.password"},
        ],
        "schedules": [{"cron": "0 6 * * *", "parameters": {"given": "hush-override"}}],
        "dependencies": [{"task": "ledger-publish", "blocking": True}],
        "dependencies_on_error": True,
        "reports": [
            {"type": "notify", "when": ["error"], "url": f"json://127.0.0.1:{port}/hush-hook"},
            {"type": "broadcast", "when": ["error"], "users": ["viewer"], "message": "${given}"},
        ],
    }
    publish = {
        "name": "ledger-publish",
        "http": {"url": url + "?key=${given}", "user": "batch", "password": "hush-http"},
        "parameters": [{"name": "given", "source": "variable"}],
    }
    load = {
        "name": "ledger-load",
        "script": {"interpreter": "python", "text": "print('ledger-command')"},
        "server": "ledger-db",
        "schedules": [{"every": "1h"}],
        "outputs": ["rows"],
        "watch": {"server": "ledger-ftp", "path": "/", "user": "batch", "password": "hush-watch"},
    }
    nightly = {"name": "ledger-nightly", "group": {"members": ["ledger-publish"]}}
    waiter = {
        "name": "shop-sum",
        "project": "shop",
        "command": "true",
        "server": "shop-db",
        "waits_for": ["ledger-load"],
        "parameters": [{"name": "rows", "source": "output", "value": "ledger-load.rows"}],
    }
    return {
        "version": 1,
        "calendars": [{"name": "holidays", "dates": ["2027-12-24"]}],
        "servers": [*servers, {"name": "shop-db", "type": "ssh", **login}],
        "pools": [{"name": "warehouse", "size": 1}],
        "properties": [{"key": "ledger.password", "value": "hush-property", "secret": True}],
        "maintains": [{"name": "ledger-count", "sql": "SELECT 1"}],
        "projects": [
            {
                "name": "ledger",
                "servers": [server["name"] for server in servers],
                "properties": ["ledger.*"],
                "maintains": ["ledger-*"],
                "worker_host": True,
                "reports": close["reports"][:1],
            },
            {"name": "shop", "servers": ["shop-db"]},
        ],
        "tasks": [
            *({"project": "ledger"} | task for task in (close, publish, load, nightly)),
            {"name": "shop-report", "project": "shop", "command": "true", "server": "shop-db"},
            waiter,
        ],
    }


@pytest.fixture
def closed_port():
    """Held and never listened on, so that whatever connects is refused at once."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def world(admin_user, engine, closed_port):
    apply_document({"projects": [{"name": "ledger"}, {"name": "shop"}]}, None)
    users = {
        name: make_member(name, "ledger") for name in ("viewer", "operator", "editor", "owner")
    }
    users["outsider"] = make_member("outsider", "shop", Role.objects.get(name="owner"))
    users["admin"] = admin_user
    apply_document(definitions(closed_port), admin_user)
    task = Task.objects.get(name="ledger-close")
    failed = operations.launch(admin_user, task, {"given": "hush-launch"})
    engine.run_all()
    Execution.objects.filter(pk=failed.pk).update(result="ledger-result")
    queued = operations.launch(admin_user, task, {"given": "hush-launch"})
    waiter = Task.objects.get(name="shop-sum")
    waiting = operations.launch(admin_user, waiter, {})
    callers = {name: Caller(user) for name, user in users.items()}
    ids = {
        "task": task,
        "group_task": Task.objects.get(name="ledger-nightly"),
        "http_task": Task.objects.get(name="ledger-publish"),
        "watch_task": Task.objects.get(name="ledger-load"),
        "inbox_item": InboxItem.objects.create(user=users["viewer"], task=task, event="error"),
        "waiter": waiter,
        "waiting": waiting,
        "attention": task.attention.get(),
        "failed": failed,
        "step": Execution.objects.get(parent=failed),
        "queued": queued,
        "server": Server.objects.get(name="ledger-spare"),
        "mail_server": Server.objects.get(name="ledger-mail"),
        "window": MaintenanceWindow.objects.get(),
        "calendar": Calendar.objects.get(),
        "project": task.project,
        "pool": Pool.objects.get(),
        "property": Property.objects.get(),
        "maintain": SqlMaintain.objects.get(),
        "member": users["viewer"].membership_set.get(),
        "report": task.project.default_reports.get(),
        "role": Role.objects.create(name="planner"),
        "user": users["viewer"],
        "group": Group.objects.create(name="night shift"),
        "token": users["viewer"].tokens.get(),
        "message": task.outbox.get(type="notify"),
    }
    return SimpleNamespace(
        callers=callers,
        ids={name: row.pk for name, row in ids.items()} | {"port": closed_port},
        secrets=["hush", *(caller.token for caller in callers.values())],
    )
