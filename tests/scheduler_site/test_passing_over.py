"""A workflow that is half switched on ends `ok`, so activating it and its page must say so."""

import pytest

from tasks.models import Task
from tests.support.definitions import apply, command
from tests.support.screens import words

pytestmark = pytest.mark.django_db

STEPS = "Inactive steps are passed over: inner, mail, restart."
SERVERS = "Inactive servers are passed over: web2."


@pytest.fixture
def night():
    login = {"type": "ssh", "host": "example.com", "user": "a", "password": "made-up"}
    tasks = [
        {"name": "night", "group": {"members": ["inner", "theirs"]}, "dependencies": ["mail"]},
        {"name": "inner", "group": {"members": ["restart", "mail"]}},
        {"name": "restart", "command": "true", "for_each": {"servers": "web*"}},
        {"name": "mail", "command": "true"},
        {"name": "theirs", "command": "true", "project": "payroll"},
        {"name": "unrelated", "command": "true"},
    ]
    apply(
        *(task | {"active": False} for task in tasks),
        projects=[{"name": "payroll", "unrestricted": True}],
        servers=[{"name": it, "active": it == "web1", **login} for it in ("web1", "web2", "db")],
    )
    return Task.objects.get(name="night")


def active():
    return set(Task.objects.filter(active=True).values_list("name", flat=True))


def test_the_command_names_the_steps_and_can_activate_them(night):
    assert command("activate", "night")[1] == f"{STEPS} {SERVERS}\n"
    assert active() == {"night"}
    assert command("activate", "night", "--with-steps")[1] == f"{SERVERS}\n"
    assert active() == {"night", "inner", "restart", "mail"}


def test_the_page_names_the_steps_and_can_activate_them(night, admin_client):
    address = f"/tasks/{night.pk}/"
    assert f"{STEPS} {SERVERS} Activate it with its steps" in words(admin_client.get(address))
    from_the_list = {"task": night.pk, "next": "/tasks/"}
    assert STEPS in admin_client.post("/tasks/activate/", from_the_list, follow=True).text
    assert "Activate its steps" in words(admin_client.get(address))
    admin_client.post("/tasks/activate/?with_steps", {"task": night.pk})
    assert active() == {"night", "inner", "restart", "mail"}
    assert "Inactive steps" not in words(admin_client.get(address))


def test_a_viewer_is_told_and_activates_nothing(night, client_with):
    viewer = client_with("viewer")
    said = words(viewer.get(f"/tasks/{night.pk}/"))
    assert (STEPS in said, "with its steps" in said) == (True, False)
    assert viewer.post("/tasks/activate/?with_steps", {"task": night.pk}).status_code == 403
    assert not active()
