"""A night that has one of everything that the screens can show, stopped at 04:10."""

from datetime import date, timedelta

from django.contrib.auth.models import Group
from django.utils import timezone

from calendars.models import Calendar
from reports.models import InboxItem, Message
from scheduler_site import operations
from scheduler_site.definitions.apply import apply_document
from scheduler_site.definitions.save import change_task
from servers.models import Server
from tasks.models import Pool, Project, Property, Role, SqlMaintain, Task, Worker
from tests.support.api import Caller, make_member

DATE = date(2027, 1, 5)
#: It has no space or hyphen at which a line could break.
LONG_NAME = "reconcile_the_positions_of_all_branches_with_the_custodian_and_the_general_ledger"
COLOURS = "".join(f"\\033[{code}m colour {code}\\033[0m\\n" for code in range(30, 38))


def nightly(name, at, *awaited, **keys):
    definition = {"name": name, "command": "true", "expected": "30m", "waits_for": list(awaited)}
    return definition | {"schedules": [{"times": [at]}], "tags": ["night"], **keys}


def variable(name, value, **keys):
    return {"name": name, "source": "variable", "value": value, **keys}


TASKS = [
    nightly(
        "extract",
        "01:00",
        command=f'printf "{COLOURS}"; echo slow >&2; echo rows=412 >> "$DUELINE_OUTPUT"',
        outputs=["rows"],
        deadline="03:00",
        calendar="Madrid",
    ),
    nightly("load", "01:00", "extract", uses={"warehouse": 1}, expected="4h", deadline="04:00"),
    nightly("reindex", "02:00", uses={"warehouse": "all"}),
    nightly("settle", "01:00", "load", "close", deadline="05:00", wait_until="06:30"),
    nightly("publish", "01:00", "load", deadline="05:15"),
    nightly(
        "pay",
        "02:00",
        approval={"by": ["treasury"]},
        parameters=[variable("amount", "100"), variable("key", "hush", type="secret")],
    ),
    nightly(LONG_NAME, "02:00", description="Compares the books. " * 12, retries=0),
    nightly("archive", "03:00"),
    nightly("rotate", "05:00"),
    {"name": "poll", "command": "true", "schedules": [{"cron": "*/10 6-23 * * *"}]},
    {
        "name": "close",
        "group": {"mode": "parallel", "members": ["prepare", "branches", "summary"]},
        "schedules": [{"times": ["01:00"]}],
        "reports": [
            {"type": "broadcast", "when": ["error"], "users": ["admin"]},
            {"type": "notify", "when": ["error"], "url": "json://127.0.0.1:9/hook"},
        ],
    },
    {"name": "prepare", "command": "true"},
    {
        "name": "branches",
        "command": "true",
        "waits_for": ["prepare"],
        "for_each": {"values": ["north", "south", "east"], "as": "branch"},
    },
    {"name": "summary", "command": "true", "waits_for": ["branches"]},
    {"name": "partner", "external": {"grace": "30m"}, "schedules": [{"times": ["06:00"]}]},
    {"name": "count", "maintain": "count-orders"},
    {
        "name": "collect",
        "active": False,
        "watch": {"server": "bank", "path": "/out", "pattern": "*.csv"},
        "transfer": {"from": "${DUELINE_FILE}", "from_server": "bank", "to": "/srv/in"},
    },
    {
        "name": "every-option",
        "active": False,
        "command": "true",
        "server": "warehouse-db",
        "uses": {"warehouse": 1},
        "approval": {"by": ["treasury"]},
        "preconditions": [{"cpu_below": 80}],
        "parameters": [
            variable("region", "north", type="choice", choices=["north", "south"]),
            {"name": "rows", "source": "output", "value": "extract.rows"},
        ],
        "calendar": "Madrid",
        "schedules": [
            {"times": ["06:30", "18:30"], "parameters": {"region": "south"}},
            {"cron": "0 12 * * *"},
        ],
        "waits_for": [
            "extract",
            {"file": "/srv/in/rates.csv"},
            {"any": ["load", "archive"]},
        ],
        "dependencies": [{"task": "prepare", "blocking": True}],
        "reports": [
            {"type": "email", "server": "mail", "when": ["error"], "to": ["night@example.com"]}
        ],
    },
]
#: No worker runs here, so nothing connects to these servers.
LOGIN = {"host": "127.0.0.1", "port": 9, "user": "batch", "password": "hush"}
WINDOW = {"start": "2027-01-05 12:00", "end": "2027-01-05 14:00"}
DEFINITIONS = {
    "version": 1,
    "calendars": [{"name": "Madrid", "country": "ES", "region": "MD", "dates": ["2027-12-24"]}],
    "servers": [
        {"name": "warehouse-db", "type": "ssh", "maintenance": [WINDOW], **LOGIN},
        {"name": "bank", "type": "ftp", **LOGIN},
        {"name": "mail", "type": "smtp", "sender": "dueline@example.com", **LOGIN},
    ],
    "pools": [{"name": "warehouse", "size": 2}],
    "properties": [{"key": "ledger.password", "value": "hush", "secret": True}],
    "maintains": [{"name": "count-orders", "sql": "SELECT 1"}],
    "projects": [
        {"name": "shop", "reports": [{"type": "broadcast", "when": ["error"], "users": ["admin"]}]}
    ],
    "tasks": TASKS,
}


def play(night, admin):
    """Returns the ids that the screens' addresses need."""
    treasury = Group.objects.create(name="treasury")
    treasury.user_set.add(admin)
    night.clock.set("2027-01-05 00:30")
    apply_document(DEFINITIONS, None)
    viewer = Caller(make_member("viewer", "shop")).user
    task = {each.name: each for each in Task.objects.all()}
    operations.hold(admin, task["archive"], note="The tapes are being changed.")
    operations.skip(admin, task["rotate"], DATE)
    operations.pause(admin, [task["poll"]], until=timezone.now() + timedelta(hours=8))
    night.clock.set("2027-01-05 01:00")
    night.engine.plan()
    claimed = night.engine.claim()
    night.clock.advance(minutes=25)
    for execution in claimed:
        night.engine.run(execution)
    for name in ("prepare", "north", "east"):
        night.end(name)
    night.end("south", "error", detail="Exit code 1.")
    night.at("2027-01-05 02:00")
    night.end(LONG_NAME, "warning", detail="Exit code 3.")
    operations.launch(admin, task[LONG_NAME], {})
    night.at("2027-01-05 03:00")
    change_task(task[LONG_NAME], {"command": f"./{LONG_NAME} --strict"}, admin)
    night.end(LONG_NAME)
    operations.launch(admin, task[LONG_NAME], {})
    night.end(LONG_NAME, "error", detail=f"{LONG_NAME}: not found", result="day,total\n" * 40)
    night.at("2027-01-05 04:10")
    operations.note(admin, night.last("close"), "The branch has been called.")
    InboxItem.objects.create(user=admin, task=task["close"], event="error", title="close failed")
    Message.objects.filter(type="notify").update(tries=2, error="Connection refused")
    # Heartbeats go by the database's clock, which does not stand still.
    far_ahead = timezone.now().replace(year=2200)
    Worker.objects.update(started_at=far_ahead, heartbeat_at=far_ahead)

    shop = Project.objects.get(name="shop")
    runs = {f"run_of_{name}": night.last(name) for name in task if task[name].executions.exists()}
    rows = {
        **task,
        **runs,
        **{server.name: server for server in Server.objects.all()},
        "long": task[LONG_NAME],
        "failed": night.last(LONG_NAME),
        "calendar": Calendar.objects.get(),
        "pool": Pool.objects.get(),
        "project": shop,
        "report": shop.default_reports.get(),
        "property": Property.objects.get(),
        "maintain": SqlMaintain.objects.get(),
        "role": Role.objects.create(name="planner"),
        "user": viewer,
        "group": treasury,
    }
    return {name: row.pk for name, row in rows.items()}
