"""What holds for all the screens for watching at once."""

from itertools import product

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from calendars.models import Calendar
from reports.models import InboxItem, Message
from scheduler_site.admin.parts import rights
from scheduler_site.definitions.save import save_task
from servers.models import Server
from tasks.db import bulk
from tasks.engine import controls
from tasks.models import Execution, Task, Worker
from tests.support.factories import make_task
from tests.support.parts import ON_POSTGRESQL
from tests.support.screens import HTMX

pytestmark = pytest.mark.django_db

LISTS = [
    "/",
    "/tasks/",
    "/history/",
    "/forecast/",
    "/service-levels/",
    "/inbox/",
    "/pulse/?after=0",
]
MARKUP = '"><img src=x onerror=alert(1)>'


def pages_of(task, execution):
    return [
        *LISTS,
        *(f"/tasks/{task.pk}/{end}" for end in ("", "launch/", "backfill/", "revisions/1/")),
        *(f"/tasks/{verb}/?task={task.pk}" for verb in ("pause", "delete")),
        *(f"/executions/{execution.pk}/{end}" for end in ("", "run-again/", "resume/")),
    ]


def copy_row(row, source, **changed):
    """Once for each row of `source`. That and the values of the changed columns are SQL."""
    table, key = row._meta.db_table, row._meta.pk.column
    columns = [field.column for field in row._meta.concrete_fields if field.column != "id"]
    names = ", ".join(f'"{column}"' for column in columns)
    values = ", ".join(changed.get(column, f'original."{column}"') for column in columns)
    connection.cursor().execute(
        f"INSERT INTO {table} ({names}) SELECT {values}"
        f" FROM {table} AS original, ({source}) AS source WHERE original.{key} = {row.pk}"
    )


def add_many(count):
    """Each with a schedule and an ended execution. The database copies them, which is quick."""
    now, calendar = timezone.now(), Calendar.objects.create(name="Office")
    task = make_task("task-", schedules=[{"every": "12h"}], calendar=calendar)
    ended = task.executions.create(status="ok", trigger="manual", due_at=now, finished_at=now)
    numbers = f"""WITH RECURSIVE numbers (n) AS
        (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count}) SELECT n FROM numbers"""
    copy_row(task, numbers, name="original.name || source.n")
    copies = f"SELECT id, name FROM tasks_task WHERE id > {task.pk}"
    for row in (task.state, task.schedules.get(), ended):
        copy_row(row, copies, task_id="source.id", launch_key="source.name")
    if ON_POSTGRESQL:
        # Autovacuum cannot see a test's uncommitted rows, and takes the tables for empty.
        connection.cursor().execute("ANALYZE")


def test_lists_make_as_many_queries_for_ten_thousand_tasks_as_for_two(
    admin_client, admin_user, client_with, clock, engine
):
    operator = client_with("operator")
    clients = {admin_user: admin_client, operator.user: operator}

    def add(number):
        step = make_task(f"step-{number}")
        calendar = Calendar.objects.create(name=f"calendar-{number}")
        rules = [{"cron": f"{number} * * * *"}]
        group = make_task(f"group-{number}", members=[step], schedules=rules, calendar=calendar)
        controls.launch(group, "operator")
        engine.finish(engine.claim()[0])  # A group takes a turn before its members.
        engine.finish(engine.claim()[0], "error")
        for _ in range(2):
            controls.launch(step, "operator")
        engine.claim()
        Message.objects.create(task=step, type="email", error="Refused")
        for user in clients:
            InboxItem.objects.create(user=user, task=step, event="error", title="Failed")

    def counts():
        counted = {}
        for user, address in product(clients, LISTS):
            with CaptureQueriesContext(connection) as queries:
                assert clients[user].get(address).status_code == 200
            counted[user.username, address] = len(queries)
        return counted

    # The lease goes by the database's clock, and a page asks more once no worker is alive.
    far_ahead = timezone.now().replace(year=2200)
    Worker.objects.update(started_at=far_ahead, heartbeat_at=far_ahead)
    add(0)
    few = counts()
    for number in range(1, 4):
        add(number)
    assert counts() == few
    add_many(10_000 - 24)
    for number in range(4, 12):
        add(number)
    assert Task.objects.count() == 10_000
    many = counts()
    # Service levels reads a month for every task: up to five queries for each batch of tasks.
    for key in [key for key in few if key[1] == "/service-levels/"]:
        assert many.pop(key) - few.pop(key) <= 5 * (10_000 // bulk.BATCH), key
    assert many == few


def test_what_users_wrote_stays_text(admin_client, admin_user, engine):
    variable = {"name": "v", "source": "variable", "value": MARKUP, "description": MARKUP}
    choice = {"name": "c", "source": "variable", "type": "choice", "choices": [MARKUP]}
    step = save_task(
        {"name": f"step{MARKUP}", "command": MARKUP, "parameters": [variable]}, None
    ).task
    Task.objects.update(server=Server.objects.create(name=MARKUP))
    Calendar.objects.create(name=MARKUP).dates.create(date=timezone.localdate(), name=MARKUP)
    definition = {
        "name": MARKUP,
        "description": MARKUP,
        "group": {"members": [step.name]},
        "parameters": [variable, choice],
        "schedules": [{"every": "1h"}],
        "calendar": MARKUP,
    }
    group = save_task(definition, None).task
    root = controls.launch(group, MARKUP)
    engine.finish(engine.claim()[0])  # A group takes a turn before its members.
    failed = engine.finish(engine.claim()[0], "error", detail=MARKUP, result=MARKUP)
    controls.pause([step], MARKUP)
    InboxItem.objects.create(user=admin_user, task=step, event="error", title=MARKUP, text=MARKUP)
    for address in {*pages_of(group, root), *pages_of(step, failed)}:
        page = admin_client.get(address).text
        assert "&lt;img" in page, address
        assert "<img src=x" not in page, address


@pytest.mark.parametrize("few", [0, rights.FEW_TASKS])
def test_steps_in_other_projects_are_named_nowhere(
    client_with, engine, other_project, monkeypatch, few
):
    monkeypatch.setattr(rights, "FEW_TASKS", few)
    hidden = make_task("wages", project=other_project, schedules=[{"every": "1h"}])
    after = make_task("after")
    group = make_task("nightly", members=[hidden, after], schedules=[{"every": "1h"}])
    outer = make_task("wages-run", members=[after], project=other_project)
    client = client_with("owner")
    root = controls.launch(group, "operator")
    engine.finish(engine.claim()[0])  # A group takes a turn before its members.
    assert "wages" not in client.get(f"/executions/{root.pk}/").text
    failed = engine.finish(engine.claim()[0], "error")
    controls.launch(outer, "operator")
    engine.finish(engine.claim()[0])  # A group takes a turn before its members.
    engine.finish(engine.claim()[0])
    assert "wages" in Execution.objects.get(pk=root.pk).detail
    addresses = {f"/tasks/{group.pk}/?at={root.due_at:%Y-%m-%dT%H:%M:%S}", *pages_of(group, root)}
    for execution in after.executions.all():
        addresses |= set(pages_of(after, execution))
    assert all("nightly" in client.get(address).text for address in LISTS[:4])
    for address in addresses:
        assert "wages" not in client.get(address).text, address
    for address in set(pages_of(hidden, failed)) - set(LISTS):
        assert client.get(address).status_code == 404, address


def test_commands_and_output_need_their_own_permissions(client_with, engine):
    task = make_task("load", "echo $((6000 + 789))x # the-command")
    execution = controls.launch(task, "operator")
    engine.run_all()
    Execution.objects.update(result="the-result")
    bare, operator = client_with(can_view=True), client_with("operator")
    page = f"/executions/{execution.pk}/"
    for address, text in [
        (f"/tasks/{task.pk}/", "the-command"),
        (page, "the-result"),
        (f"{page}result/", "the-result"),
        (f"{page}output/", "6789x"),
        (f"{page}output/download/", "6789x"),
        ("/history/?output=6789x", page),
    ]:
        assert text in operator.get(address).text
        assert text not in bare.get(address).text


def test_a_viewer_is_offered_no_button_and_is_refused_each(client_with, engine):
    task = make_task("load", schedules=[{"every": "1h"}], blocking=[make_task("tidy")])
    controls.launch(task, "operator")
    failed = engine.finish(engine.claim()[0], "error")
    live = controls.launch(task, "operator")
    viewer = client_with("viewer")
    for address in ("/", "/tasks/", f"/tasks/{task.pk}/", f"/executions/{failed.pk}/"):
        assert "formaction" not in viewer.get(address).text, address
    verbs = ("activate", "deactivate", "pause", "unpause", "stop", "delete", "acknowledge")
    for address in [
        *(f"/tasks/{verb}/" for verb in verbs),
        *(f"/tasks/{task.pk}/{verb}/" for verb in ("launch", "backfill", "skip-next")),
        *(f"/executions/{failed.pk}/{verb}/" for verb in ("run-again", "resume")),
        f"/executions/{live.pk}/stop/",
    ]:
        assert viewer.post(address, {"task": task.pk}).status_code == 403, address


@pytest.mark.parametrize(
    "odd", ["", "-1", "0", "x", "²", "9" * 30, "1e9", "%", "0001-01-01", "9999-12-31T23:59", "a=b"]
)
def test_odd_query_strings_and_ids_are_no_server_error(admin_client, odd):
    task = make_task("load", schedules=[{"every": "1h"}])
    execution = controls.launch(task, "operator")
    names = (
        "q page sort state project task before since until parameter output status at date items"
    )
    query = dict.fromkeys([*names.split(), "start", "end", "span", "after", "attempt", "next"], odd)
    addresses = [address.partition("?")[0] for address in pages_of(task, execution)]
    for address in [*addresses, f"/executions/{execution.pk}/output/"]:
        assert admin_client.get(address, query).status_code < 500, address
        assert admin_client.post(address, query, headers=HTMX).status_code < 500, address
    for address in ("/tasks/{}/", "/executions/{}/", f"/tasks/{task.pk}/revisions/{{}}/"):
        assert admin_client.get(address.format(odd or "none")).status_code == 404, address
