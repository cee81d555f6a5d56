from collections import defaultdict, deque
from typing import Any

from django.db import migrations, models

_KEPT = 10


def sample_stored_successes(apps: Any, schema_editor: Any) -> None:
    """Only executions without steps: version 0.1.0 did not note when the others' own work ended."""
    alias = schema_editor.connection.alias
    executions = apps.get_model("tasks", "Execution").objects.using(alias)
    states = apps.get_model("tasks", "TaskState").objects.using(alias)
    successes = executions.filter(
        status__in=["ok", "warning"],
        attempt_started_at__isnull=False,
        item=None,
        steps=[],
        resume_plan={},
    )
    seconds: dict[int, deque[float]] = defaultdict(lambda: deque(maxlen=_KEPT))
    spans = successes.order_by("pk").values_list("task", "attempt_started_at", "finished_at")
    for task_id, start, end in spans.iterator():
        seconds[task_id].append(round(max((end - start).total_seconds(), 0), 3))
    for task_id, latest in seconds.items():
        states.filter(pk=task_id).update(samples={"seconds": list(latest)})


class Migration(migrations.Migration):
    dependencies = [("tasks", "0017_notes_and_acknowledgements")]

    operations = [
        migrations.AddField(
            model_name="task",
            name="expected",
            field=models.PositiveIntegerField(
                blank=True, null=True, verbose_name="expected duration"
            ),
        ),
        migrations.AddField(
            model_name="task",
            name="tags",
            field=models.JSONField(blank=True, db_default=[], default=list, verbose_name="tags"),
        ),
        migrations.AddField(
            model_name="taskstate", name="samples", field=models.JSONField(null=True)
        ),
        migrations.RunPython(sample_stored_successes, migrations.RunPython.noop),
    ]
