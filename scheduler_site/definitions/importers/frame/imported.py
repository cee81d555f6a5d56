"""What an importer makes of its files: jobs, what they refer to, and notes on what differs.

A reader fills an `Imported`, and needs no database. `finishing` then makes the definitions.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.frame.names import UniqueNames, acceptable
from scheduler_site.definitions.importers.frame.sources import Place
from scheduler_site.definitions.parsing.shapes import Definition, quoted
from servers.validation import CLEANERS

MAX_IMPORTED_JOBS = 20_000
_OWN_HOST = ("", "localhost")


class Fate(Enum):
    WHOLE = "whole"
    IN_PART = "in part"
    NOT_AT_ALL = "not at all"


class Note(NamedTuple):
    place: Place
    #: What differs, and then what to do about it.
    text: str
    #: The job's name in its own scheduler, if the note is about one job.
    job: str = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, [str(self.place), self.job, self.text]))


@dataclass(eq=False)
class Job:
    """One job of the other scheduler. Each method takes what differs, and then what to do."""

    #: Its name there.
    title: str
    #: The name of its task.
    name: str
    place: Place
    #: The task's keys. `name` and `active` are added when the import is finished.
    task: Definition = field(default_factory=dict)
    #: Further tasks that it needs, such as its steps. Each has a `name` from `Imported.names`.
    steps: list[Definition] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    #: The notes that are repeated in the task's description.
    warnings: list[str] = field(default_factory=list)
    fate: Fate = Fate.WHOLE

    def remark(self, place: Place, text: str) -> None:
        """Worth knowing, though nothing is lost."""
        self.notes.append(Note(place, text, self.title))

    def lose(self, place: Place, text: str) -> None:
        """An attribute is dropped or approximated, so the job comes over in part."""
        self.remark(place, text)
        if self.fate is Fate.WHOLE:
            self.fate = Fate.IN_PART

    def warn(self, place: Place, text: str) -> None:
        """As `lose`, for its schedule, conditions or machine. Its description says so too."""
        self.lose(place, text)
        self.warnings.append(text)

    def leave_out(self, place: Place, text: str) -> None:
        """It becomes no task. The reader sees to it that no other task names it."""
        self.remark(place, _("Not imported. %s") % text)
        self.fate = Fate.NOT_AT_ALL

    @property
    def is_left_out(self) -> bool:
        return self.fate is Fate.NOT_AT_ALL


@dataclass
class Imported:
    jobs: list[Job] = field(default_factory=list)
    #: The entries of these sections of the definition file, by name.
    servers: dict[str, Definition] = field(default_factory=dict)
    pools: dict[str, Definition] = field(default_factory=dict)
    calendars: dict[str, Definition] = field(default_factory=dict)
    #: Tasks that belong to no one job, and stand for something that is not imported. By title.
    stand_ins: dict[str, Definition] = field(default_factory=dict)
    #: The notes that are about no single job.
    general_notes: list[Note] = field(default_factory=list)
    #: The names of tasks.
    names: UniqueNames = field(default_factory=UniqueNames)
    #: The SMTP server for email reports, if the user has chosen one.
    mail_server: str = ""
    #: How the user chooses it, for notes.
    mail_server_option: str = "--mail-server"
    _server_names: dict[str, str] = field(default_factory=dict)
    _taken_by_servers: UniqueNames = field(default_factory=UniqueNames)

    def add_job(self, title: str, place: Place, wanted: str = "") -> Job:
        """Its task is named `wanted`, or else `title`, as far as that is possible."""
        if len(self.jobs) >= MAX_IMPORTED_JOBS:
            raise place.refusal(
                _("One import may have at most %s jobs. Import them in parts.")
                % f"{MAX_IMPORTED_JOBS:,}"
            )
        wanted = wanted or title
        shown = title if title.isprintable() and len(title) < 300 else acceptable(title)
        job = Job(shown, self.names.take(wanted), place)
        if job.name != wanted:
            job.remark(
                place,
                _("Its task is named %s, since its own name is taken or not allowed.")
                % quoted(job.name),
            )
        self.jobs.append(job)
        return job

    def note(self, place: Place, text: str) -> None:
        self.general_notes.append(Note(place, text))

    def server_for(self, machine: str, place: Place, host: str = "") -> str:
        """The name of an inactive SSH server for this machine, or "" for the worker's own host."""
        if machine.strip().lower() in _OWN_HOST:
            return ""
        if machine not in self._server_names:
            name = self._server_names[machine] = self._taken_by_servers.take(machine)
            self.servers[name] = {"name": name, "type": "ssh", "active": False}
            try:
                self.servers[name]["host"] = CLEANERS["host"]((host or machine)[:255])
            except ValidationError:
                advice = _("Give it a host and a login, and activate it.")
            else:
                advice = _("Check its host, give it a login, and activate it.")
            self.note(place, _("%s becomes an inactive SSH server.") % quoted(name) + " " + advice)
        return self._server_names[machine]

    def stand_in_for(self, title: str) -> str:
        """The name of an outside job, so that what waits for `title` cannot start without it."""
        if title not in self.stand_ins:
            self.stand_ins[title] = {
                "name": self.names.take(_("%s (stand-in)") % title[:150]),
                "description": _(
                    "Stands for something that was not imported. Ping it when that has happened, "
                    "or put a task in its place."
                ),
                "external": {"grace": "15m"},
            }
        return str(self.stand_ins[title]["name"])

    def can_mail(self, job: Job, place: Place) -> bool:
        """Whether reports can name `mail_server`. If not, the job gets a note."""
        if not self.mail_server:
            job.lose(
                place,
                _("Its mail is left out. Choose a mail server (%s), and import again.")
                % self.mail_server_option,
            )
        return bool(self.mail_server)

    @property
    def notes(self) -> list[Note]:
        """All of them, by file and line."""
        notes = [*self.general_notes, *(note for job in self.jobs for note in job.notes)]
        return sorted(dict.fromkeys(notes), key=lambda note: note.place)

    @property
    def closing_line(self) -> str:
        return closing_line(Counter(job.fate for job in self.jobs))


def closing_line(counts: Counter[Fate]) -> str:
    return _("Jobs: %(whole)d came over whole, %(part)d in part, %(none)d not at all.") % {
        "whole": counts[Fate.WHOLE],
        "part": counts[Fate.IN_PART],
        "none": counts[Fate.NOT_AT_ALL],
    }
