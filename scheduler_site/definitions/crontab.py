"""A crontab as a definition file with the same meaning."""

import re
from collections import Counter
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.utils.translation import gettext as _

from calendars.rules import clean_rule
from calendars.zones import parse_zone
from scheduler_site.definitions.crontab_lines import Job, read_job, read_variable
from tasks.values import PARAMETER_NAME, RESERVED_PREFIX

MAX_BYTES = 1_000_000
MAX_JOBS = 10_000
#: Each task gets a copy of the variables above it.
MAX_VARIABLES = 100

#: They steer cron, and become options of the task.
_OPTIONS = ("SHELL", "CRON_TZ", "MAILTO")
_UNSUPPORTED = ("MAILFROM", "RANDOM_DELAY", "CONTENT_TYPE", "CONTENT_TRANSFER_ENCODING")
_SECRET_NAME = re.compile(r"(PASSWORD|PASSWD|_PASS|_PWD|SECRET|TOKEN|_KEY)$", re.I)
_COLUMN_TITLES = re.compile(r"m\s+h\s+dom\b|(\*\s+){5}(user-name|command)", re.I)
_DISABLED_JOB = re.compile(r"(@[a-z]+|[\d*][\d*,/-]*\s+[\d*][\d*,/-]*(\s+[\w*,/-]+){3})\s+\S")
_USUAL_USERS = ("root", "www-data", "nobody", "postgres", "apache", "backup", "mysql")
_PREAMBLES = ("cd", "test", "[", ".", "source", "export", "sleep", "command")
_WRAPPERS = re.compile(r"(ba|z)?sh|env|nice|ionice|flock|timeout|sudo|python[\d.]*|php|perl|node")


def read_crontab(
    text: str, system: bool = False, server: str | None = None, mail_server: str | None = None
) -> tuple[dict[str, Any], list[str]]:
    """The definition document, and notes on all that was not carried over as it is.

    `server` names the SSH server to run on, and `mail_server` the SMTP server for MAILTO.
    """
    if len(text) > MAX_BYTES:
        raise ValidationError(_("A crontab can be at most 1 MB."))
    if "\0" in text:
        raise ValidationError(_("This is not a crontab in UTF-8 text."))
    reader = _Reader(system, server, mail_server)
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
    return {"version": 1, "tasks": reader.tasks}, reader.notes


@dataclass
class _Reader:
    system: bool
    server: str | None
    mail_server: str | None
    tasks: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    addresses: list[str] = field(default_factory=list)
    comments: list[str] = field(default_factory=list)
    names: Counter[str] = field(default_factory=Counter)
    number: int = 0

    def read(self, number: int, line: str) -> None:
        self.number = number
        if line.startswith("#"):
            self._comment(line.strip("# \t"))
            return
        try:
            if variable := read_variable(line):
                self._variable(*variable)
            elif line:
                self._job(read_job(line, self.system))
        except ValidationError as error:
            self._note(_("not carried over. %s") % " ".join(error.messages))
        self.comments = []
        if len(self.tasks) > MAX_JOBS or len(self.variables) > MAX_VARIABLES:
            raise ValidationError(
                _("A crontab can have at most %(jobs)d jobs and %(variables)d variables.")
                % {"jobs": MAX_JOBS, "variables": MAX_VARIABLES}
            )

    def _note(self, text: str) -> None:
        self.notes.append(_("Line %(number)d: %(text)s") % {"number": self.number, "text": text})

    def _comment(self, text: str) -> None:
        if _COLUMN_TITLES.match(text):
            self.comments = []
        elif _DISABLED_JOB.match(text):
            self._note(_("not carried over. The job is commented out."))
            self.comments = []
        elif re.search(r"\w", text):
            self.comments.append(text)

    def _variable(self, name: str, value: str) -> None:
        if name in _UNSUPPORTED:
            raise ValidationError(_("%s has no counterpart.") % name)
        if len(name) > 100 or not PARAMETER_NAME.match(name) or name.startswith(RESERVED_PREFIX):
            raise ValidationError(_("“%s” cannot be the name of a parameter.") % name[:100])
        self.variables[name] = value
        if name == "MAILTO":
            self._mail_to(value)
        elif re.search(r"\$[{A-Za-z_]", value) and not _SECRET_NAME.search(name):
            self._note(_("as in cron, the $ in %s is not expanded.") % name)

    def _mail_to(self, value: str) -> None:
        self.addresses = []
        for address in re.findall(r"[^\s,;]+", value):
            try:
                validate_email(address)
            except ValidationError:
                self._note(_("“%s” is no email address, so it gets no report.") % address[:100])
            else:
                self.addresses.append(address)
        if self.addresses and not self.mail_server:
            self._note(
                _("MAILTO is not carried over, as no mail server is chosen (--mail-server).")
            )
            self.addresses = []

    def _job(self, job: Job) -> None:
        if job.expression.lower() == "@reboot":
            raise ValidationError(_("@reboot has no due time. Leave it to cron or to systemd."))
        zone = parse_zone(self.variables.get("CRON_TZ") or settings.TIME_ZONE)
        clean_rule({"cron": job.expression, "dialect": "unix"}, zone)
        report: dict[str, object] = {
            "type": "email",
            "when": ["output"],
            "server": self.mail_server,
        }
        optional: dict[str, object] = {
            "stdin": job.stdin,
            "shell": self.variables.get("SHELL"),
            "server": self.server,
            "time_zone": self.variables.get("CRON_TZ") and zone.key,
            "parameters": [
                _parameter(*pair) for pair in self.variables.items() if pair[0] not in _OPTIONS
            ],
            "reports": self.addresses and [report | {"to": list(self.addresses)}],
        }
        self.tasks.append(
            {"name": self._name(job)}
            | ({"description": "\n".join(self.comments)} if self.comments else {})
            | {
                "active": False,
                "schedules": [{"cron": job.expression}],
                "command": job.command,
                "directory": self.variables.get("HOME") or "~",
                "timeout": "none",
                "overlap": "allow",
            }
            | {key: value for key, value in optional.items() if value}
        )
        self._note_surprises(job)

    def _note_surprises(self, job: Job) -> None:
        first_word = job.command.split()[0]
        if job.user:
            self._note(
                _("cron ran it as %s. It will run as the worker's or the server's user.") % job.user
            )
        elif first_word in _USUAL_USERS:
            self._note(
                _(
                    "“%s” is kept in the command. "
                    "If it is a user, say that the crontab has a user column (--system)."
                )
                % first_word
            )
        if job.stdin:
            self._note(_("as in cron, what follows the first unescaped % is standard input."))
        if len(self.tasks) == 1 and "MAILTO" not in self.variables:
            self._note(_("without MAILTO cron mails the owner. Add a report to get the output."))

    def _name(self, job: Job) -> str:
        """`apply` goes by name, so another crontab's `backup` must not get the same one."""
        digest = sha256(repr((self.server, *job)).encode()).hexdigest()[:6]
        name = f"{_program(job.command)}-{digest}"
        self.names[name] += 1
        return name if self.names[name] == 1 else f"{name}-{self.names[name]}"


def _parameter(name: str, value: str) -> dict[str, str]:
    secret = {"type": "secret"} if value and _SECRET_NAME.search(name) else {}
    return {"name": name, "value": value, **secret}


def _program(command: str) -> str:
    for part in re.split(r"[;&|(){}]+", command):
        words = [word.strip("\"'").rpartition("/")[2] for word in part.split()]
        if words and words[0] not in _PREAMBLES:
            for word in words:
                plain = re.fullmatch(r"[^\W\d][\w.-]*", word) and not word.endswith(".lock")
                if plain and not _WRAPPERS.fullmatch(word):
                    return word.partition(".")[0][:60]
    return "job"
