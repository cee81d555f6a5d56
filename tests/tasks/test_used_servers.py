"""An approval covers where the work happens, and as whom."""

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from scheduler_site import operations
from tasks.engine import controls
from tasks.engine.queue.proposals import proposals_of
from tasks.models import Task
from tasks.second_person import Bars
from tests.support.definitions import apply, save


def ssh(name, **keys):
    return {"name": name, "type": "ssh", "host": name, "user": "batch", "password": "pw"} | keys


def database(name, path):
    return {"name": name, "type": "database", "url": f"sqlite:////srv/{path}"}


def choosing(**parameter):
    return {"maintain": "pay", "parameters": [{"name": "_database_", **parameter}]}


ON_APP = {"command": "pay", "server": "app"}
MOVED_GATE = ("servers", ssh("gate", host="elsewhere"))
MOVED_SHOP = ("servers", database("shop", "elsewhere"))


@pytest.fixture
def changes(db):
    """Whether an edit voids the task's approval, and whether it bars its editor."""
    editor = User.objects.create_superuser("editor")
    apply(
        servers=[
            *(ssh("gate"), ssh("app", via="gate", become=["www", "root"])),
            *(database("default", "default"), database("shop", "shop")),
        ],
        maintains=[{"name": "pay", "sql": "select 1"}],
    )

    def changes(keys, section, entry):
        task = {"name": "pay", "approval": {"by": ["editor"]}, **keys}
        apply(task)
        pk = (execution := controls.launch(Task.objects.get(), "operator")).pk
        before = proposals_of([pk], timezone.now())[pk].fingerprint
        if section == "tasks":
            save(task | entry, editor)
        else:
            operations.save_entry(editor, section, entry)
        is_void = proposals_of([pk], timezone.now())[pk].fingerprint != before
        return is_void, "editor" in Bars(Task.objects.get()).to_approving(execution)

    return changes


@pytest.mark.parametrize(
    ("keys", "edit"),
    [
        (ON_APP, MOVED_GATE),
        (ON_APP, ("servers", ssh("app"))),
        (ON_APP | {"become": "www"}, ("tasks", {"become": "root"})),
        ({"command": "pay", "for_each": {"servers": "a*"}}, MOVED_GATE),
        ({"transfer": {"from": "/a", "to": "/b", "to_server": "app"}}, MOVED_GATE),
        ({"maintain": "pay", "server": "shop"}, MOVED_SHOP),
        ({"maintain": "pay"}, ("servers", database("default", "elsewhere"))),
        (choosing(value="SHOP"), MOVED_SHOP),
        (choosing(source="variable"), MOVED_SHOP),
        (
            {"maintain": "pay"},
            ("maintains", {"name": "pay", "sql": "select 1", "transaction": "false"}),
        ),
    ],
)
def test_an_edit_voids_the_approval_and_bars_its_editor(changes, keys, edit):
    assert changes(keys, *edit) == (True, True)


@pytest.mark.parametrize("keys", [ON_APP, {"maintain": "pay"}, choosing(value="default")])
def test_an_edit_of_a_server_that_it_cannot_use_does_neither(changes, keys):
    assert changes(keys, *MOVED_SHOP) == (False, False)
