import pytest
from django.utils import timezone

from scheduler_site import operations
from tasks.engine.watches import file_checks
from tasks.models import Watch
from tests.scheduler_site.admin.wizard.everything import TASKS
from tests.scheduler_site.admin.wizard.form import WizardForm
from tests.support.definitions import save

pytestmark = pytest.mark.django_db

CLOSE = TASKS[0]["name"]


def copy_of(client, task):
    return WizardForm(client, query=f"?copy={task.pk}")


def files_launched_by(task):
    Watch.objects.filter(task=task).update(claimed_at=timezone.now())
    file_checks.check(Watch.objects.get(task=task))
    return sorted(
        path.rpartition("/")[2] for path in task.executions.values_list("file", flat=True)
    )


def test_a_copy_starts_inactive_and_launches_no_file_that_was_handled(admin_client, tmp_path):
    watch = {"path": str(tmp_path), "settle": 0}
    original = save({"name": "load", "command": "date", "watch": watch}).task
    (tmp_path / "before").touch()
    files_launched_by(original)
    copy = copy_of(admin_client, original).save()
    assert not copy.active
    (tmp_path / "meanwhile").touch()
    assert files_launched_by(original) == ["before", "meanwhile"]

    operations.set_active(None, [copy], True)
    assert files_launched_by(copy) == []
    (tmp_path / "after").touch()
    assert files_launched_by(copy) == ["after"]


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        (CLOSE, ["parameters-5-secret", "schedules-4-sets-1-value", "reports-3-url"]),
        ("publish", ["work-http-password"]),
        ("load", ["watch-password"]),
    ],
)
def test_a_copy_needs_each_secret_typed_though_it_is_inactive(
    admin_client, everything, name, fields
):
    form = copy_of(admin_client, everything[name])
    assert "s3cret" not in form.html
    assert sorted(form.problems()) == sorted(fields)
    form.values |= dict.fromkeys(fields, "json://127.0.0.1/typed")
    assert not form.save().active


def test_a_copy_can_go_without_a_secret_on_purpose(admin_client, everything):
    form = copy_of(admin_client, everything["publish"]).fill(active="on")
    assert form.fill(work__http__password__clear="on").save().config_secrets == {}
    form = copy_of(admin_client, everything["load"]).fill(active="on", watch__server="")
    assert form.save().watch.password == ""
