"""The owner of `shop` tries to reach what belongs to `ledger`."""

import json

import pytest
from django.core.exceptions import PermissionDenied, ValidationError

from scheduler_site.definitions.apply import apply_document, export_document
from tasks.models import Execution, Membership, Project, Role, Task

OWN = {"name": "shop-new", "project": "shop", "command": "true", "server": "shop-db"}
HOURLY = {"schedules": [{"every": "1h"}]}
EMAIL = {"type": "email", "when": ["error"], "to": ["shop@example.com"]}

REACHES = [
    ({"project": "ledger"}, "project"),
    ({"server": "ledger-db"}, "server"),
    ({"server": None}, "command"),
    ({"watch": {"server": "ledger-ftp", "path": "/"}, **HOURLY}, "watch.server"),
    ({"watch": {"path": "/"}, **HOURLY}, "watch.path"),
    ({"reports": [EMAIL | {"server": "ledger-mail"}]}, "reports[0].server"),
    (
        {"reports": [{"type": "maintain", "when": ["ok"], "maintain": "ledger-count"}]},
        "reports[0].maintain",
    ),
    (
        {"parameters": [{"name": "key", "source": "property", "value": "ledger.password"}]},
        "parameters[0].value",
    ),
    (
        {"parameters": [{"name": "key", "type": "secret", "value": {"env": "DUELINE_HOME"}}]},
        "parameters[0].value",
    ),
    ({"command": None, "server": None, "maintain": "ledger-count"}, "maintain"),
    ({"dependencies": [{"task": "ledger-publish"}]}, "dependencies[0].task"),
    (
        {"command": None, "server": None, "group": {"members": ["ledger-publish"]}},
        "group.members[0]",
    ),
    (
        {"preconditions": [{"task_succeeded": {"task": "ledger-close", "within": "1h"}}]},
        "preconditions[0]",
    ),
    ({"run_as": "admin"}, "run_as"),
]


@pytest.fixture
def outsider(world):
    return world.callers["outsider"]


def test_neither_the_api_nor_an_import_reaches_it_by_name(outsider):
    before = export_document()
    for change, field in REACHES:
        (found,) = outsider.faulty_fields("PUT tasks/shop-new", OWN | change)
        assert found.startswith(field)
        with pytest.raises(ValidationError) as refusal:
            apply_document({"tasks": [OWN | change]}, outsider.user)
        assert [problem.place for problem in refusal.value.problems] == [f"tasks[0].{found}"]
    assert export_document() == before

    outsider("PUT tasks/shop-new", OWN, 201)


def test_what_is_hidden_is_answered_like_what_does_not_exist(outsider):
    for change, _ in REACHES:
        body = json.dumps(OWN | change).encode()
        real = outsider.send("PUT tasks/shop-new", body).text
        made_up = outsider.send("PUT tasks/shop-new", body.replace(b"ledger", b"ledgex")).text
        assert made_up.replace("ledgex", "ledger") == real


def test_an_import_cannot_take_over_or_grant_anything(outsider):
    before = export_document()
    for document in [
        {"tasks": [OWN | {"name": "ledger-close"}]},
        {"projects": [{"name": "shop", "servers": ["ledger-db"]}]},
        {"servers": [{"name": "ledger-db", "host": "shop.invalid"}]},
        {"properties": [{"key": "ledger.password", "value": "known"}]},
        {"maintains": [{"name": "shop-peek", "sql": "SELECT 1"}]},
    ]:
        with pytest.raises((PermissionDenied, ValidationError)):
            apply_document(document, outsider.user, prune=True)
    assert export_document() == before


def test_ids_in_filters_and_bodies_lead_nowhere(world, outsider):
    assert outsider(f"GET executions?parent={world.ids['failed']}")["count"] == 0
    assert outsider("GET executions?task=ledger-close")["count"] == 0
    assert outsider("GET tasks?project=ledger")["count"] == 0

    own = outsider("POST tasks/shop-report/run", status=201)["id"]
    outsider(f"POST executions/{own}/stop")
    outsider(f"POST executions/{own}/resume", {"done": {world.ids["step"]: "mine"}}, 409)
    assert not Execution.objects.filter(trigger="resume")


def test_linking_to_a_task_takes_the_right_to_launch_it(outsider):
    member = Membership.objects.create(
        user=outsider.user,
        project=Project.objects.get(name="ledger"),
        role=Role.objects.get(name="viewer"),
    )
    linked = OWN | {"dependencies": [{"task": "ledger-publish"}]}
    assert outsider.send("PUT tasks/shop-new", linked).status_code in (403, 422)
    assert not Task.objects.filter(name="shop-new")

    member.role = Role.objects.get(name="operator")
    member.save()
    outsider("PUT tasks/shop-new", linked, 201)
