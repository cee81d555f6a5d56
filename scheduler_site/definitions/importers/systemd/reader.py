"""Each timer, with its service, as a task."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.frame.imported import Imported, Job
from scheduler_site.definitions.importers.frame.sources import Source
from scheduler_site.definitions.importers.frame.unusable import Unusable
from scheduler_site.definitions.importers.systemd.conditions import guards_of
from scheduler_site.definitions.importers.systemd.other_settings import note_other_settings
from scheduler_site.definitions.importers.systemd.services import add_work
from scheduler_site.definitions.importers.systemd.timers import add_schedules
from scheduler_site.definitions.importers.systemd.translation import (
    Translation,
    about,
)
from scheduler_site.definitions.importers.systemd.unit_files import UnitFile, unit_files_in
from scheduler_site.definitions.importers.systemd.units import (
    Unit,
    Units,
    is_for_a_user,
    service_of,
)
from scheduler_site.definitions.importers.systemd.words import Specifiers
from scheduler_site.definitions.parsing.files import MAX_BYTES

#: Roughly what a setting adds to the definitions and notes, beside its value.
_SIZE_OF_A_SETTING = 100


def read(
    sources: Sequence[Source], imported: Imported, server: str = "", zone: ZoneInfo | None = None
) -> None:
    """`server` is the registered one to run on, and `zone` that of systemd's host."""
    files = [file for source in sources for file in unit_files_in(source)]
    reader = _Reader(Units(files), imported, server, zone, timezone.now())
    for scope, timer in reader.units.timers():
        reader.add(scope, timer)
    if not imported.jobs:
        raise ValidationError(
            _(
                "There is no timer among these files. Give each NAME.timer with its service, or "
                "what “systemctl cat” prints of them."
            )
        )
    reader.finish(files)


@dataclass
class _Reader:
    units: Units
    imported: Imported
    server: str
    zone: ZoneInfo | None
    now: datetime
    #: The jobs that start each service, by its name and its file.
    starters: dict[tuple[str, str], list[Job]] = field(default_factory=lambda: defaultdict(list))
    used_paths: set[str] = field(default_factory=set)
    size: int = 0

    def add(self, scope: str, timer: Unit) -> None:
        job = self.imported.add_job(str(timer.name), timer.place, timer.name.stem)
        self._count(timer)
        try:
            self._translate(job, timer, self._service(scope, timer), scope)
        except Unusable as refusal:
            job.leave_out(refusal.place, refusal.text)

    def _count(self, unit: Unit) -> None:
        self.used_paths.update(file.path for file in unit.files)
        self.size += sum(len(each.value) + _SIZE_OF_A_SETTING for each in unit.settings)
        if self.size > MAX_BYTES:
            raise unit.place.refusal(
                _("With a copy for each timer, the units come to over %d MB. Import them in parts.")
                % (MAX_BYTES // 10**6)
            )

    def _service(self, scope: str, timer: Unit) -> Unit:
        if not timer.files[0].settings:
            raise Unusable(timer.place, _("It is empty or masked, so systemd ignores it too."))
        name = service_of(timer)
        if name is None:
            setting = timer.all("Timer", "Unit")[0]
            text = _("That is no service. Make a task of each service that it starts.")
            raise Unusable(setting.place, about(setting, text))
        service = self.units.find(name, scope)
        if service:
            self._count(service)
        if timer.name.is_template:
            text = _("It is a template. Name each instance, such as %s@NAME.timer.")
            raise Unusable(timer.place, text % timer.name.prefix)
        if not service:
            text = _("Its service %s is missing. Give that file too.")
            raise Unusable(timer.place, text % str(name))
        if not service.files[0].settings:
            raise Unusable(service.place, _("Its service is empty or masked, and never ran."))
        return service

    def _translate(self, job: Job, timer: Unit, service: Unit, scope: str) -> None:
        parts = [
            Translation(job, unit, Specifiers(unit.name, is_for_a_user(scope)))
            for unit in (timer, service)
        ]
        job.task["description"] = _description(parts)
        if service.scope != scope:
            text = _("This service is not beside its timer. Check that it is the right one.")
            job.remark(service.place, text)
        add_schedules(parts[0], self.zone, self.now)
        add_work(parts[1], [line for part in parts for line in guards_of(part)])
        job.task["server"] = self.server
        for part in parts:
            note_other_settings(part)
        self.starters[str(service.name), service.files[0].path].append(job)

    def finish(self, files: Sequence[UnitFile]) -> None:
        for jobs in self.starters.values():
            if len(jobs) > 1:
                _share_a_lock(jobs)
        for file in files:
            if file.path not in self.used_paths:
                text = _(
                    "Not used: it belongs to none of these timers, or another file replaces it. "
                    "A drop-in needs its folder, as “systemctl cat” prints it."
                )
                self.imported.note(file.place, text)
        first = self.imported.jobs[0].place._replace(line=0)
        text = _(
            "Commands run as the worker's or the server's user, with that user's environment. "
            "systemd ran the system's services as root, with a bare one."
        )
        self.imported.note(first, text)
        unzoned = (job.task for job in self.imported.jobs if "time_zone" not in job.task)
        if any(rule.keys() & {"cron", "at"} for it in unzoned for rule in it.get("schedules", ())):
            text = _(
                "Timers that name no zone run in %s. If their host had another, set time_zone."
            )
            self.imported.note(first, text % settings.TIME_ZONE)


def _description(parts: Sequence[Translation]) -> str:
    lines = []
    for part in reversed(parts):
        last = part.unit.last("Unit", "Description")
        for setting in filter(None, [last, *part.unit.all("Unit", "Documentation")]):
            try:
                lines.append(part.specifiers.text(setting.value))
            except ValidationError:
                lines.append(setting.value)
    return "\n".join(dict.fromkeys(lines))


def _share_a_lock(jobs: Sequence[Job]) -> None:
    text = _(
        "Another timer starts the same service, so their tasks share a lock. If both are due at "
        "once it runs twice, where systemd ran it once: then make them one task."
    )
    for job in jobs:
        job.task["locks"] = [jobs[0].name]
        job.warn(job.place, text)
