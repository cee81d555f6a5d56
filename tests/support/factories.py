"""Tasks made straight from the models, for tests of what lies below the definitions."""

from django.db import connection
from django.utils import timezone

from calendars.rules import clean_rule
from tasks.engine.controls import edits
from tasks.models import Dependency, FanOut, Parameter, Project, Task, Wait


def make_task(
    name,
    command="true",
    *,
    schedules=(),
    parameters=(),
    members=None,
    blocking=(),
    non_blocking=(),
    waits_for=(),
    for_each=None,
    **fields,
):
    if members is not None:
        fields = {"type": "group", "config": {"mode": "sequential"}} | fields
    defaults = {
        "type": "command",
        "config": {"command": command},
        "launch": "scheduled" if schedules else "manual",
    }
    if "project" not in fields:
        defaults["project"] = Project.objects.get(name="default")
    reads_outputs = any(each.get("source") == "output" for each in parameters)
    defaults["has_needs"] = bool(waits_for) or reads_outputs
    for_each = dict(for_each or {})
    defaults["item_name"] = for_each.pop("as", "item") if for_each else ""
    task = Task.objects.create(name=name, **(defaults | fields))
    if for_each:
        FanOut.objects.create(task=task, **for_each)
    add_waits(task, *waits_for)
    for rule in schedules:
        edits.new_schedule(task, clean_rule(rule, task.zone), timezone.now()).save()
    for position, parameter in enumerate(parameters):
        Parameter.objects.create(task=task, position=position, **parameter)
    kinds = {"member": members or (), "blocking": blocking, "non_blocking": non_blocking}
    edges = [(kind, child) for kind, children in kinds.items() for child in children]
    for position, (kind, child) in enumerate(edges):
        Dependency.objects.create(parent=task, child=child, kind=kind, position=position)
    edits.tasks_saved([task])
    return task


def add_waits(task, *entries):
    """An entry is a task, the fields of a `Wait`, or a list of these for an `any`."""
    for position, entry in enumerate(entries, start=task.waits.count()):
        for each in entry if isinstance(entry, list) else [entry]:
            fields = {"awaited": each} if isinstance(each, Task) else each
            Wait.objects.create(task=task, entry=position, **fields)
    if entries:
        task.has_needs = True
        task.save(update_fields=["has_needs"])


def multiply(execution, copies):
    """Store copies of an ended execution: a long history in no time."""
    fields = [f for f in execution._meta.concrete_fields if f.name not in ("id", "launch_key")]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    with connection.cursor() as cursor:
        cursor.execute(
            f"""WITH RECURSIVE copies (n) AS
                (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < %s)
            INSERT INTO tasks_execution (launch_key, {columns})
            SELECT launch_key || ':' || n, {columns} FROM tasks_execution, copies WHERE id = %s""",
            [copies, execution.pk],
        )
