"""From files to a definition document, by way of one format's reader."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from scheduler_site.definitions.document import VERSION
from scheduler_site.definitions.importers.frame.checking import leave_out_refused
from scheduler_site.definitions.importers.frame.formats import Format, refuse_other_format
from scheduler_site.definitions.importers.frame.imported import Imported, Job
from scheduler_site.definitions.importers.frame.sizes import fits_a_file, size_of
from scheduler_site.definitions.importers.frame.sources import Source
from scheduler_site.definitions.parsing.shapes import Definition
from scheduler_site.definitions.task.task_forms import MAX_DESCRIPTION


class Importer(NamedTuple):
    format: Format
    #: Fills the `Imported`. It raises a ValidationError for a file that it cannot read at all.
    read: Callable[[Sequence[Source], Imported], None]

    def run(self, sources: Sequence[Source], imported: Imported | None = None) -> Imported:
        """Pass an `Imported` to give it a mail server, or names that are taken."""
        imported = imported or Imported()
        for source in sources:
            refuse_other_format(source, self.format)
        self.read(sources, imported)
        leave_out_refused(imported, imported.jobs)
        _refuse_if_too_large(imported)
        return imported


def tasks_of(job: Job) -> list[Definition]:
    """The job's own task and then its steps, all inactive."""
    if job.is_left_out:
        return []
    own = {"name": job.name} | job.task | {"description": _description(job)}
    return [_inactive(task) for task in (own, *job.steps)]


def stand_ins_of(imported: Imported) -> list[Definition]:
    return [_inactive(task) for task in imported.stand_ins.values()]


def document_of(imported: Imported) -> Definition:
    sections = {
        "calendars": imported.calendars,
        "servers": imported.servers,
        "pools": imported.pools,
    }
    return {
        "version": VERSION,
        **{key: list(entries.values()) for key, entries in sections.items() if entries},
        "tasks": [task for job in imported.jobs for task in tasks_of(job)] + stand_ins_of(imported),
    }


def _refuse_if_too_large(imported: Imported) -> None:
    if not fits_a_file(size_of(document_of(imported))):
        raise ValidationError(
            _("These jobs come to more than a definition file may hold. Import them in parts.")
        )


def _inactive(task: Definition) -> Definition:
    first = {"name": task["name"], "description": task.get("description"), "active": False}
    keys = first | task | {"active": False}
    return {key: value for key, value in keys.items() if value not in (None, "", [], {})}


def _description(job: Job) -> str:
    """The warnings come first, so that neither a list nor the limit cuts them off."""
    lines = [_("Not imported exactly: %s") % text for text in dict.fromkeys(job.warnings)]
    text = "\n".join([*lines, job.task.get("description") or ""]).strip()
    return text if len(text) <= MAX_DESCRIPTION else Truncator(text).chars(MAX_DESCRIPTION)
