"""The `[Service]` section as a command for the shell, with its parameters and its timeout."""

import os
import re
import shlex
from math import ceil

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from calendars.durations import format_seconds
from scheduler_site.definitions.importers.frame.failing import failing_with
from scheduler_site.definitions.importers.frame.unusable import Unusable
from scheduler_site.definitions.importers.systemd.command_lines import CommandLine, command_lines
from scheduler_site.definitions.importers.systemd.conditions import note_ok_when_unmet
from scheduler_site.definitions.importers.systemd.environment import Environment, environment_of
from scheduler_site.definitions.importers.systemd.time_spans import parse_time_span
from scheduler_site.definitions.importers.systemd.translation import (
    Translation,
    about,
    essential,
)
from scheduler_site.definitions.importers.systemd.words import HOME, for_shell, from_home

_EXIT_CODES = {"SUCCESS": 0, "FAILURE": 1} | {
    name.removeprefix("EX_"): getattr(os, name) for name in dir(os) if name.startswith("EX_")
}
_REDIRECTIONS = {"append": ">>", "truncate": ">"}
_TO_THE_LOG = re.compile(r"(journal|syslog|kmsg)(\+console)?")


def add_work(service: Translation, guards: list[str]) -> None:
    environment = environment_of(service)
    task = service.job.task
    commands = _commands(service, environment)
    lines = [
        *_user_guard(service),
        *dict.fromkeys(guards),
        *environment.lines,
        *_surroundings(service),
    ]
    if lines or len(commands) > 1 or "$" in commands[0]:
        # systemd stops at the first failure, and matches no wildcards in a variable's value.
        lines = ["set -e", *lines, "set -f"] if lines else ["set -ef"]
    task["command"] = "\n".join([*lines, *commands])
    task["parameters"] = list(environment.parameters.values())
    task["timeout"] = _timeout(service, len(commands))


def _user_guard(service: Translation) -> list[str]:
    """As another user, such as root, the job could do what systemd kept it from."""
    if setting := service.unit.is_on("Service", "DynamicUser"):
        service.unit.last("Service", "User")
        test, who = '[ "$(id -u)" != 0 ]', _("a user other than root")
    elif setting := service.unit.last("Service", "User"):
        with essential(setting):
            who = service.specifiers.text(setting.value)
        number = who if re.fullmatch("[0-9]+", who) else f'"$(id -u -- {shlex.quote(who)})"'
        test = f'[ "$(id -u)" = {number} ]'
    else:
        return []
    text = _(
        "The command fails unless it runs as %s. Give the task an SSH server with that login, or "
        "with “become”."
    )
    service.job.warn(setting.place, about(setting, text % who[:80]))
    refusal = failing_with(_("Not run: it must run as %s.") % who)
    return [f"{test} || {{ {refusal}; }}"]


def _is_oneshot(service: Translation) -> bool:
    setting = service.unit.last("Service", "Type")
    return bool(setting and setting.value == "oneshot")


def _commands(service: Translation, environment: Environment) -> list[str]:
    job, unit = service.job, service.unit
    conditions, before, main, after, stop, last = (
        command_lines(service, f"Exec{key}", environment)
        for key in ("Condition", "StartPre", "Start", "StartPost", "Stop", "StopPost")
    )
    if not main:
        text = _("%s has no ExecStart, so it runs nothing itself. Make a task of what it starts.")
        raise Unusable(unit.place, text % str(unit.name))
    if unit.is_on("Service", "RemainAfterExit"):
        stop = last = []
    if (kind := unit.last("Service", "Type")) and kind.value == "forking":
        text = _("The task ends with the first process. Keep the program in the foreground.")
        job.lose(kind.place, about(kind, text))
    if after and not _is_oneshot(service):
        text = _("It now runs after ExecStart has ended, not beside it. Check that it may.")
        job.lose(after[0].setting.place, about(after[0].setting, text))
    lines = []
    if last:
        lines.append(f"trap {shlex.quote('; '.join(map(_step, last)))} EXIT")
        text = _("It runs as the command ends, but perhaps not on a timeout or Stop. Check it.")
        job.lose(last[0].setting.place, about(last[0].setting, text))
    for line in conditions:
        note_ok_when_unmet(service, line.setting)
        lines.append(_step(line) if line.may_fail else _condition(line))
    codes = _success_codes(service)
    lines += [*map(_step, before), *(_step(line, codes) for line in main)]
    return [*lines, *map(_step, after), *map(_step, stop)]


def _step(line: CommandLine, success_codes: str = "") -> str:
    if line.may_fail:
        return f"{line.text} || true"
    if not success_codes:
        return line.text
    return (
        f"{line.text} || {{ dueline_code=$?; "
        f"case $dueline_code in {success_codes}) ;; *) exit $dueline_code ;; esac; }}"
    )


def _condition(line: CommandLine) -> str:
    # From 126 on, the shell found no program to run or a signal ended it. That is no answer.
    return (
        f'{line.text} || {{ dueline_code=$?; [ $dueline_code -lt 126 ] || exit "$dueline_code"; '
        "echo 'Not run: ExecCondition is not met.'; exit 0; }"
    )


def _success_codes(service: Translation) -> str:
    """As the patterns of a `case`."""
    codes = set()
    for setting in service.unit.all("Service", "SuccessExitStatus"):
        for word in setting.value.split():
            code = int(word) if re.fullmatch(r"[0-9]{1,3}", word) else _EXIT_CODES.get(word, 256)
            if code < 256:
                codes.add(code)
            else:
                text = _("%s counts as a failure. Give an exit code for it.") % word[:40]
                service.job.lose(setting.place, about(setting, text))
    return "|".join(map(str, sorted(codes - {0})))


def _surroundings(service: Translation) -> list[str]:
    lines = _directory(service)
    if setting := service.unit.last("Service", "UMask"):
        with essential(setting):
            if not re.fullmatch(r"0?[0-7]{1,3}", setting.value):
                raise ValidationError(_("It is no octal mode."))
        lines.append(f"umask {setting.value}")
    return [*lines, *_redirections(service)]


def _directory(service: Translation) -> list[str]:
    task = service.job.task
    task["directory"] = "~" if service.specifiers.is_for_a_user else "/"
    if not (setting := service.unit.last("Service", "WorkingDirectory")):
        return []
    with essential(setting):
        given = setting.value.removeprefix("-")
        word = service.specifiers.resolve(given) if given != "~" else ["", HOME, ""]
        if (word[0] and not word[0].startswith("/")) or not given:
            raise ValidationError(_("The path must be absolute."))
    path = from_home(word)
    if setting.value.startswith("-"):
        return [f"cd {for_shell(word)} 2>/dev/null || cd /"]
    if path is None or path != path.strip():
        return [f"cd {for_shell(word)}"]
    task["directory"] = path
    return []


def _redirections(service: Translation) -> list[str]:
    """Standard error goes where the output goes, unless it has a setting."""
    output, error = (service.unit.last("Service", f"Standard{it}") for it in ("Output", "Error"))
    if error and error.value == "inherit":
        error = None
    targets = {}
    for number, setting in ((1, output), (2, error)):
        if not setting or _TO_THE_LOG.fullmatch(setting.value):
            continue
        kind, _colon, path = setting.value.partition(":")
        if kind in _REDIRECTIONS and path:
            with essential(setting):
                targets[number] = _REDIRECTIONS[kind] + for_shell(service.specifiers.resolve(path))
            text = _("The command sends it there, so Dueline shows none. Remove that to see it.")
            service.job.remark(setting.place, about(setting, text))
        else:
            text = _("Dueline keeps it as the execution's output. Redirect it if you need to.")
            service.job.lose(setting.place, about(setting, text))
    if 1 in targets and (not error or targets.get(2) == targets[1]):
        targets[2] = ">&1"
    return [f"exec {number}{target}" for number, target in targets.items()]


def _timeout(service: Translation, commands: int) -> str:
    """A oneshot service is starting until it ends. For the others that limit is no run time."""
    keys = ("TimeoutStartSec", "TimeoutSec") if _is_oneshot(service) else ("RuntimeMaxSec",)
    if not (setting := service.unit.last("Service", *keys)):
        return "none"
    try:
        seconds = ceil(parse_time_span(setting.value))
    except ValidationError as error:
        text = _("Not carried over. %s Give the task a timeout.") % error.messages[0]
        service.job.lose(setting.place, about(setting, text))
        return "none"
    if seconds and commands > 1:
        text = _("It now limits all the commands together, not each. Check that it is enough.")
        service.job.lose(setting.place, about(setting, text))
    return format_seconds(seconds) if seconds else "none"
