from importlib import import_module

from django.apps import AppConfig
from django.db.models.signals import post_migrate

#: One process stores a sentence's code and any other words it, so each must know every `Wording`.
#: These are the modules with one that not every process would import otherwise.
_WITH_WORDINGS = (
    "tasks.engine.controls.approvals",
    "tasks.engine.controls.forcing",
    "tasks.engine.controls.holds",
    "tasks.engine.controls.pings",
    "tasks.engine.controls.reruns",
    "tasks.engine.planning.deadlock_watch",
    "tasks.engine.planning.unanswered",
    "tasks.outlook.wordings",
)


class TasksConfig(AppConfig):
    name = "tasks"

    def ready(self) -> None:
        from calendars.signals import calendar_changed, calendar_changing
        from tasks.engine.controls.edits import on_calendar_changed, on_calendar_changing
        from tasks.engine.controls.redating import redated
        from tasks.engine.lifecycle.attention import moved_rows, old_version
        from tasks.seed import seed

        for module in _WITH_WORDINGS:
            import_module(module)
        post_migrate.connect(seed, sender=self)
        post_migrate.connect(old_version.after_migration, sender=self)
        calendar_changing.connect(on_calendar_changing)
        calendar_changed.connect(on_calendar_changed)
        redated.connect(moved_rows.follow)
