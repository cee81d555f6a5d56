"""A crontab as a definition file with the same meaning."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, NamedTuple

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.utils.translation import gettext as _

from calendars.rules import clean_rule
from calendars.zones import parse_zone
from scheduler_site.definitions.importers.crontab_lines import (
    Job,
    is_boilerplate,
    is_disabled_job,
    read_job,
    read_variable,
)
from scheduler_site.definitions.importers.crontab_names import name_for
from scheduler_site.definitions.importers.frame.imported import Fate
from scheduler_site.definitions.importers.frame.sizes import fits_a_file, size_of
from scheduler_site.definitions.importers.frame.variables import SECRET_NAME, parameter_for
from scheduler_site.definitions.parsing import files
from tasks.models.project import DEFAULT_PROJECT
from tasks.values import PARAMETER_NAME, RESERVED_PREFIX

MAX_BYTES = 1_000_000
MAX_JOBS = 10_000
#: Each task gets a copy of the variables above it.
MAX_VARIABLES = 100

#: Variables that configure cron itself. They become options of the task, not parameters.
_OPTIONS = ("SHELL", "CRON_TZ", "MAILTO")
_UNSUPPORTED = ("MAILFROM", "RANDOM_DELAY", "CONTENT_TYPE", "CONTENT_TRANSFER_ENCODING")
_USUAL_USERS = ("root", "www-data", "nobody", "postgres", "apache", "backup", "mysql")
#: What the notes call each option by default. The import page passes its own labels.
_FLAGS = {"system": "--system", "mail_server": "--mail-server"}


class Crontab(NamedTuple):
    document: dict[str, Any]
    #: On all that was not carried over as it is.
    notes: list[str]
    fates: Counter[Fate]


def read_crontab(
    text: str,
    system: bool = False,
    server: str | None = None,
    mail_server: str | None = None,
    *,
    project: str = DEFAULT_PROJECT,
    option_names: Mapping[str, str] = _FLAGS,
) -> Crontab:
    """`server` names the SSH server to run on, and `mail_server` the SMTP server for MAILTO.

    Tasks share the values that they have in common, so copy one before changing it.
    """
    if len(text) > MAX_BYTES:
        raise ValidationError(_("A crontab can be at most 1 MB."))
    if "\0" in text:
        raise ValidationError(_("This is not a crontab in UTF-8 text."))
    reader = _Reader(system, server, mail_server, project, option_names)
    for number, line in enumerate(re.split(r"\r\n?|\n", text.removeprefix("\ufeff")), 1):
        reader.read(number, line.strip())
    if any("time_zone" not in task for task in reader.tasks):
        reader.notes.append(
            _(
                "Jobs without CRON_TZ run in %s. If cron's host has another zone, "
                "put a line such as CRON_TZ=Europe/Madrid on top."
            )
            % settings.TIME_ZONE
        )
    return Crontab({"version": 1, "tasks": reader.tasks}, reader.notes, reader.fates)


@dataclass(frozen=True)
class _Inherited:
    """What each job takes from the variables above it."""

    keys: dict[str, Any]
    #: Differs between two sets of variables that could make one line do different work.
    digest: str
    #: How much the keys add to a definition file, each time.
    size: Counter[str]


@dataclass
class _Reader:
    system: bool
    server: str | None
    mail_server: str | None
    project: str
    option_names: Mapping[str, str]
    tasks: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    addresses: list[str] = field(default_factory=list)
    comments: list[str] = field(default_factory=list)
    names: Counter[str] = field(default_factory=Counter)
    #: A cache, which is cleared whenever a variable changes.
    inherited: _Inherited | None = None
    size: Counter[str] = field(default_factory=Counter)
    number: int = 0
    fates: Counter[Fate] = field(default_factory=Counter)
    #: The variables that the jobs below lose, or lose part of.
    lost: set[str] = field(default_factory=set)

    def read(self, number: int, line: str) -> None:
        self.number = number
        if line.startswith("#"):
            self._comment(line.strip("# \t"))
            return
        variable = None
        try:
            if variable := read_variable(line):
                self._variable(*variable)
            elif line:
                self._job(read_job(line, self.system))
        except ValidationError as error:
            self._note(_("not carried over. %s") % " ".join(error.messages))
            if variable:
                self.lost.add(variable[0])
            else:
                self.fates[Fate.NOT_AT_ALL] += 1
        self.comments = []
        if len(self.tasks) > MAX_JOBS or len(self.variables) > MAX_VARIABLES:
            raise ValidationError(
                _("A crontab can have at most %(jobs)d jobs and %(variables)d variables.")
                % {"jobs": MAX_JOBS, "variables": MAX_VARIABLES}
            )
        if not fits_a_file(self.size):
            raise ValidationError(
                _(
                    "Each job gets a copy of the variables above it. By line %(number)d that is "
                    "more than a definition file may hold (%(values)s values or %(size)d MB). "
                    "Import the crontab in parts, or with only the variables that its jobs need."
                )
                % {
                    "number": number,
                    "values": f"{files.MAX_VALUES:,}",
                    "size": files.MAX_BYTES // 10**6,
                }
            )

    def _note(self, text: str) -> None:
        self.notes.append(_("Line %(number)d: %(text)s") % {"number": self.number, "text": text})

    def _comment(self, text: str) -> None:
        if is_boilerplate(text):
            self.comments = []
        elif is_disabled_job(text):
            self._note(_("not carried over. The job is commented out."))
            self.comments = []
        elif re.search(r"\w", text):
            self.comments.append(text)

    def _variable(self, name: str, value: str) -> None:
        if name in _UNSUPPORTED:
            raise ValidationError(_("%s has no counterpart.") % name)
        if len(name) > 100 or not PARAMETER_NAME.match(name) or name.startswith(RESERVED_PREFIX):
            raise ValidationError(_("“%s” cannot be the name of a parameter.") % name[:100])
        self.variables[name], self.inherited = value, None
        if name == "MAILTO":
            self._mail_to(value)
        elif name == "CRON_TZ" and value:
            self._note(
                _(
                    "the jobs below run in the zone that CRON_TZ names. The cron of Debian and "
                    "Ubuntu ignores it, and ran them in its host's zone."
                )
            )
        elif name == "TZ" and not self.variables.get("CRON_TZ"):
            self._note(_("as in cron, TZ reaches the commands and does not move their due times."))
        elif re.search(r"\$[{A-Za-z_]", value) and not SECRET_NAME.search(name):
            self._note(_("as in cron, the $ in %s is not expanded.") % name)

    def _mail_to(self, value: str) -> None:
        self.addresses, given = [], re.findall(r"[^\s,;]+", value)
        for address in given:
            try:
                validate_email(address)
            except ValidationError:
                self._note(_("“%s” is no email address, so it gets no report.") % address[:100])
            else:
                self.addresses.append(address)
        if self.addresses and not self.mail_server:
            self._note(
                _("MAILTO is not carried over, as no mail server is chosen (%s).")
                % self.option_names["mail_server"]
            )
            self.addresses = []
        self.lost.discard("MAILTO")
        if self.addresses != given:
            self.lost.add("MAILTO")

    def _job(self, job: Job) -> None:
        if job.expression.lower() == "@reboot":
            raise ValidationError(_("@reboot has no due time. Leave it to cron or to systemd."))
        zone = parse_zone(self.variables.get("CRON_TZ") or settings.TIME_ZONE)
        clean_rule({"cron": job.expression, "dialect": "unix"}, zone)
        self.inherited = inherited = self.inherited or self._inherit(zone.key)
        given: dict[str, object] = {
            "name": self._name(job, inherited),
            "description": "\n".join(self.comments),
            "project": None if self.project == DEFAULT_PROJECT else self.project,
            "active": False,
            "schedules": [{"cron": job.expression}],
            "command": job.command,
            "stdin": job.stdin,
            "server": self.server,
            "timeout": "none",
            "overlap": "allow",
        }
        own = {key: value for key, value in given.items() if value not in ("", None)}
        self.tasks.append(own | inherited.keys)
        self.size += size_of(own) + inherited.size
        self.fates[Fate.IN_PART if self.lost or job.user else Fate.WHOLE] += 1
        self._note_surprises(job)

    def _inherit(self, zone: str) -> _Inherited:
        parameters = [
            parameter_for(*pair) for pair in self.variables.items() if pair[0] not in _OPTIONS
        ]
        shell = self.variables.get("SHELL") or ""
        zone = zone if self.variables.get("CRON_TZ") else ""
        report = {"type": "email", "when": ["output"], "server": self.mail_server}
        keys: dict[str, Any] = {
            "directory": self.variables.get("HOME") or "~",
            "shell": shell,
            "time_zone": zone,
            "parameters": parameters,
            "reports": [report | {"to": self.addresses}] if self.addresses else [],
        }
        keys = {key: value for key, value in keys.items() if value}
        # Leave secrets out of the digest: it is part of the task's name, so anyone could use it to
        # test guesses.
        told = sorted((it["name"], "" if "type" in it else it["value"]) for it in parameters)
        digest = _digest((shell, zone, told)) if shell or zone or told else ""
        return _Inherited(keys, digest, size_of(keys))

    def _note_surprises(self, job: Job) -> None:
        first_word = job.command.split()[0]
        if job.user:
            self._note(
                _("cron ran it as %s. It will run as the worker's or the server's user.") % job.user
            )
        elif first_word in _USUAL_USERS:
            self._note(
                _(
                    "“%(word)s” is kept in the command. "
                    "If it is a user, say that the crontab has a user column (%(option)s)."
                )
                % {"word": first_word, "option": self.option_names["system"]}
            )
        if job.stdin:
            self._note(_("as in cron, what follows the first unescaped % is standard input."))
        if len(self.tasks) == 1 and "MAILTO" not in self.variables:
            self._note(_("without MAILTO cron mails the owner. Add a report to get the output."))

    def _name(self, job: Job, inherited: _Inherited) -> str:
        """A name with a digest, so that `apply` does not overwrite a job from another crontab."""
        project = "" if self.project == DEFAULT_PROJECT else self.project
        digest = _digest((self.server, *job, *filter(None, [inherited.digest, project])))
        name = f"{name_for(job.command)}-{digest[:6]}"
        self.names[name] += 1
        return name if self.names[name] == 1 else f"{name}-{self.names[name]}"


def _digest(value: tuple[object, ...]) -> str:
    return sha256(repr(value).encode()).hexdigest()
