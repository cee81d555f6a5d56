import psycopg
import pytest

from tests.support.homes import python

HISTORY = r"""
from django.utils import timezone
task, now = Task.objects.get(), timezone.now()
for key in "abc":
    execution = Execution.objects.create(
        task=task, launch_key=key, due_at=now, finished_at=now, status="ok",
        given={"pin": "1234"}, parameters={"path": "tab\t \\ \"ü\""},
    )
    OutputChunk.objects.create(execution=execution, attempt=1, start=0, end=1, text="a\\N\n\0")
Standing.objects.create(
    task=task, date=now.date(), key="hand 1.000000 ", due_at=now, finished_at=now, status="ok",
    outcome="succeeded", execution_id=execution.pk, outputs={"rows": "412"},
)
Wait.objects.create(task=task, entry=0, awaited=task, date="previous")
Need.objects.create(execution=Execution.objects.first(), task_id=task.pk, date=now.date())
FanOut.objects.create(task=task, values=["north", "süd"])
Pool.objects.create(name="warehouse", size=3)
execution.delete()
Task.objects.create(name="gone", project=task.project, deleted_at=now, deadline="06:30")
Report.objects.create(task=task, type="broadcast", when=["ok"]).users.add(User.objects.get())
"""
DUMP = """
from django.apps import apps
for model in apps.get_models(include_auto_created=True):
    print(model, *model._base_manager.order_by("pk").values_list(), sep="\\n")
"""
NEXT_ID = """
from django.utils import timezone
print(Execution.objects.create(task=Task.objects.get(), due_at=timezone.now()).pk)
"""


@pytest.fixture
def target(postgresql):
    return {"DUELINE_DATABASE_URL": postgresql.url(postgresql.create_database())}


def test_every_row_arrives_and_ids_go_on_where_they_were(sqlite_site, target):
    python(sqlite_site, HISTORY)
    before = python(sqlite_site, DUMP)
    assert "hunter2" in before
    sqlite_site.command("move_to_postgresql", **target)
    assert python(sqlite_site, DUMP, **target) == before.replace(r"\x00", "\ufffd")
    assert python(sqlite_site, NEXT_ID, **target) == "4"
    again = sqlite_site.command("move_to_postgresql", exit_code=1, **target)
    assert "in use already" in again.stderr


def test_a_move_that_fails_half_way_leaves_no_row_behind(sqlite_site, target):
    python(sqlite_site, "Server.objects.update(user='x' * 201)")
    refusal = sqlite_site.command("move_to_postgresql", exit_code=1, **target).stderr
    assert "Nothing was moved: value too long" in refusal
    assert "servers_server" in refusal
    with psycopg.connect(target["DUELINE_DATABASE_URL"]) as database:
        assert database.execute("SELECT count(*) FROM tasks_task").fetchone() == (0,)


def test_a_home_is_not_moved_under_a_running_worker(sqlite_site, target):
    python(sqlite_site, "Worker.objects.create(pid=1, slots=1, heartbeat_at='2999-01-01 00:00Z')")
    refusal = sqlite_site.command("move_to_postgresql", exit_code=1, **target).stderr
    assert "Stop it first" in refusal
