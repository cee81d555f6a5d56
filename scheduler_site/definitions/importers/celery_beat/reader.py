"""Each periodic task as a command that sends it to its Celery workers, as beat did."""

import json
import shlex
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple
from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.celery_beat.dumps import Row, rows_in
from scheduler_site.definitions.importers.celery_beat.schedules import KINDS, ScheduleReader
from scheduler_site.definitions.importers.frame.imported import Imported, Job
from scheduler_site.definitions.importers.frame.sources import Place, Source
from scheduler_site.definitions.importers.frame.variables import SECRET_NAME
from scheduler_site.definitions.parsing.shapes import Definition, quoted
from tasks.masking import storable

_APP = "django_celery_beat."
_ROUTING = {"queue": "--queue", "exchange": "--exchange", "routing_key": "--routing-key"}
_KNOWN_FIELDS = {
    *KINDS,
    *_ROUTING,
    *("name", "task", "description", "args", "kwargs", "headers", "priority", "enabled"),
    *("expires", "expire_seconds", "one_off", "start_time"),
    *("last_run_at", "total_run_count", "date_changed"),
}


class Application(NamedTuple):
    """What a dump does not say."""

    name: str = ""
    program: str = "celery"
    directory: str = ""
    server: str = ""
    zone: ZoneInfo | None = None


_UNKNOWN = Application()


def read(
    sources: Sequence[Source], imported: Imported, application: Application = _UNKNOWN
) -> None:
    now = timezone.now()
    for source in sources:
        # Each dump has keys of its own.
        schedules: dict[tuple[str, str], Row] = {}
        jobs, others = [], Counter[str]()
        for row in rows_in(source):
            if row.model == f"{_APP}periodictask":
                jobs.append((imported.add_job(_title(row), row.place), row))
            elif row.model.startswith(_APP):
                schedules[row.model, row.key] = row
            else:
                others[row.model] += 1
        for job, row in jobs:
            try:
                job.task |= _work(job, row, application)
            except ValidationError as error:
                job.leave_out(row.place, f"{error.messages[0]} {_('Correct it, and dump again.')}")
            else:
                ScheduleReader(job, row, application.zone, now).add(schedules)
                _note_the_rest(job, row)
        if others:
            text = _("%d rows of other apps are passed over.") % others.total()
            imported.note(source.at(), text)
        if jobs:
            _note_what_to_do(imported, source.at(), application, [job for job, _row in jobs])
        else:
            imported.note(source.at(), _("It has no periodic task. Dump the whole app."))


def _title(row: Row) -> str:
    name = row.fields.get("name")
    return name if isinstance(name, str) and name.strip() else "unnamed"


def _work(job: Job, row: Row, application: Application) -> Definition:
    name = row.text("task")
    if not name.strip():
        raise ValidationError(_("It names no task."))
    parameters = [{"name": "CELERY_APP", "value": application.name}] if application.name else []
    # Without an application, `celery` would send the task to a broker on localhost.
    app = '"$CELERY_APP"' if application.name else '"${CELERY_APP:?name the Celery application}"'
    words = [shlex.quote(application.program), "--app", app, "call"]
    for field, kind in (("args", list), ("kwargs", dict)):
        if parameter := _arguments(row, field, kind):
            parameters.append(parameter)
            words.append(f'--{field} "${field}"')
    options = {option: row.text(field) for field, option in _ROUTING.items()}
    options["--expires"] = row.text("expires") or row.text("expire_seconds")
    words += [shlex.quote(f"{key}={value}") for key, value in options.items() if value]
    words += ["--"] * name.startswith("-") + [shlex.quote(name)]
    disabled = [] if row.fields.get("enabled", True) else [_("It was disabled in Celery beat.")]
    if disabled:
        job.remark(row.at("enabled"), _("It was disabled. Leave its task inactive."))
    sends = _("Sends %s to Celery, and succeeds once it is sent.") % name
    return {
        "description": "\n".join(filter(None, [*disabled, row.text("description"), sends])),
        "command": " ".join(words),
        "directory": application.directory,
        "server": application.server,
        "parameters": parameters,
    }


def _arguments(row: Row, field: str, kind: type) -> dict[str, str] | None:
    text = row.text(field).strip()
    names: list[str] = []

    def note_names(pairs: list[tuple[str, object]]) -> dict[str, object]:
        names.extend(name for name, _value in pairs)
        return dict(pairs)

    try:
        value = json.loads(text, object_pairs_hook=note_names) if text else kind()
    except (ValueError, RecursionError):
        raise ValidationError(_("Its %s are not JSON, so beat disables it.") % field) from None
    if not value:
        return None
    if not isinstance(value, kind):
        raise ValidationError(_("Its args must be a JSON list, and its kwargs an object."))
    is_secret = any(map(SECRET_NAME.search, names))
    return {"name": field, "value": text} | ({"type": "secret"} if is_secret else {})


def _note_the_rest(job: Job, row: Row) -> None:
    if row.fields.get("priority") is not None:
        text = _("“celery call” cannot send its priority. Set that on the task or its route.")
        job.lose(row.at("priority"), text)
    if str(row.fields.get("headers") or "").strip() not in ("", "{}"):
        text = _("“celery call” cannot send its headers. Pass them as kwargs.")
        job.lose(row.at("headers"), text)
    if any("type" in parameter for parameter in job.task["parameters"]):
        text = _(
            "Its arguments seem to hold a secret, so they are stored as one, but “ps” shows them "
            "while they are sent. Let the Celery task look the secret up."
        )
        job.remark(row.at("kwargs"), text)
    for field in sorted(row.fields.keys() - _KNOWN_FIELDS):
        text = _("The field %s is not carried over. Check what it did.") % quoted(storable(field))
        job.lose(row.at(field), text)


def _note_what_to_do(
    imported: Imported, place: Place, application: Application, jobs: Sequence[Job]
) -> None:
    text = _(
        "Each task runs “celery call”, so keep Celery's workers and stop only beat. It succeeds "
        "once the broker has the message, whatever the Celery task then does. For Dueline to see "
        "the outcome, make the function a maintain."
    )
    imported.note(place, text)
    text = _(
        "“celery call” follows task_routes, but not the queue, priority, time limits or serializer "
        "in a task's own decorator, as beat did. Add --queue to the command of such a task."
    )
    imported.note(place, text)
    if not application.name:
        text = _(
            "No task can run yet: the dump does not name the application. Where they run, put "
            "the application's “celery” on the PATH, set CELERY_APP as for “celery --app”, and "
            "put its folder on the PYTHONPATH. Or import again, with the options for these."
        )
        imported.note(place, text)
    text = _(
        "beat counted an interval from its last run and by the clock of %s, if that is the "
        "application's zone: else set time_zone. One that is no whole number of days now keeps "
        "its length when the clocks change."
    )
    if any("every" in rule for job in jobs for rule in job.task.get("schedules", ())):
        imported.note(place, text % (application.zone or settings.TIME_ZONE))
