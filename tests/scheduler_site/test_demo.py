import pytest
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied

from calendars.models import Calendar
from scheduler_site.definitions.apply import export_document
from scheduler_site.demo import load_examples
from tasks.engine import controls
from tasks.models import Execution, Project, Task
from tests.support.homes import python
from tests.support.parts import wait_for


@pytest.fixture
def home(db, settings, tmp_path):
    settings.DUELINE_HOME = tmp_path / 'a "home": #1'
    return settings.DUELINE_HOME


def test_loading_again_undoes_no_edit_and_launches_nothing(home):
    assert load_examples()
    assert Task.objects.get(name="shop-load-order").watch.path == f"{home}/examples/incoming"
    Task.objects.update(description="edited")
    controls.delete([Task.objects.get(name="shop-check-tills")])
    before = export_document(), Execution.objects.count()
    assert not load_examples()
    assert (export_document(), Execution.objects.count()) == before


def test_deleted_examples_can_be_loaded_again_around_what_was_kept(home):
    load_examples()
    Calendar.objects.update(country="PT")
    maintains = home / "maintains/shop_examples.py"
    maintains.write_text(edited := maintains.read_text() + "# edited\n")
    Task.objects.update(deleted_at="2027-01-01 00:00Z")
    assert load_examples(User.objects.create_superuser("admin"))
    assert (Calendar.objects.get().country, maintains.read_text()) == ("PT", edited)


def test_a_task_that_has_an_examples_name_is_neither_changed_nor_launched(home):
    Task.objects.create(name="shop-tidy", project=Project.objects.get())
    assert not load_examples()
    assert (Task.objects.count(), Execution.objects.count()) == (1, 0)


def test_only_an_administrator_loads_them(home):
    with pytest.raises(PermissionDenied):
        load_examples(User.objects.create_user("editor"))


def test_the_batch_runs_at_first_start_fails_at_one_step_and_can_be_resumed(site):
    site.serve("--demo")
    (batch,) = site.history("shop-nightly")[-1:]
    assert site.ended(batch["id"])["status"] == "error"
    failed = {row["task"] for row in site.history() if row["status"] == "error"}
    assert failed == {"shop-nightly", "shop-reconcile-till"}

    resumed = site.command("resume", batch["id"], "-p", "tolerance=10").stdout
    assert site.ended(int(resumed))["status"] == "ok"
    expected = {"shop-post-ledger", "shop-tidy", "shop-load-order", "shop-check-tills"}
    wait_for(lambda: expected <= {row["task"] for row in site.history() if row["status"] == "ok"})
    inbox = "print(*InboxItem.objects.values_list('event', flat=True))"
    wait_for(lambda: python(site, inbox) == "recovered error")
    assert site.history("shop-total-sales")[-1]["result"].endswith(" EUR")
    assert "Coffee beans,4" in site.history("shop-low-stock")[-1]["result"]
