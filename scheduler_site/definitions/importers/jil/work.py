"""What a job does: a command, a wait for a file, or a box."""

import re

from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.jil.estate import Estate
from scheduler_site.definitions.importers.jil.jobs import JilJob, words_of
from scheduler_site.definitions.importers.jil.machines import server_of
from scheduler_site.definitions.importers.jil.statements import Attribute
from scheduler_site.definitions.importers.jil.variables import Variables
from scheduler_site.definitions.parsing.fields import MAX_SECONDS
from scheduler_site.definitions.parsing.shapes import quoted

_BOXES, _COMMANDS, _WATCHERS = ("b", "box"), ("c", "cmd", "command"), ("f", "fw", "ft")
_HIGHEST_EXIT_CODE = 255
#: AutoSys's default for `watch_interval`, for which a file must have kept its size.
_SETTLE = 60
_FOR_WINDOWS = re.compile(r'^"?[A-Za-z]:\\|\.(bat|cmd|exe|ps1)\b', re.IGNORECASE)


def add_work(jil: JilJob, estate: Estate) -> None:
    """It may leave the job out."""
    job, given = jil.job, jil.take("job_type")
    kind = given.value.lower() if given else "cmd"
    if kind in _BOXES:
        jil.is_box = True
        job.task["group"] = {"mode": "parallel", "members": []}
        return
    if given and kind not in (*_COMMANDS, *_WATCHERS):
        text = _("The job_type %s has no counterpart. Write it as a task of your own.")
        job.leave_out(given.place, text % quoted(given.value))
        return
    key = "command" if kind in _COMMANDS else "watch_file"
    work = jil.take(key)
    if work is None:
        job.leave_out(job.place, _("It has no %s. Add one and import again.") % key)
    elif jil.is_doubtful:
        text = _("A line that cannot be read may hold its machine or part of its command.")
        job.leave_out(job.place, text)
    else:
        variables, server = Variables(jil, estate), server_of(jil, estate)
        if key == "command":
            job.task["command"] = _command(jil, work, variables)
            job.task["warning_codes"] = _warning_codes(jil)
        else:
            job.task |= {"command": "true", "waits_for": [_file_wait(jil, work, variables, server)]}
        job.task |= {"server": server, "parameters": list(variables.parameters.values())}


def _command(jil: JilJob, command: Attribute, variables: Variables) -> str:
    lines = []
    if profile := jil.take("profile"):
        lines.append(f". {variables.as_shell_word(profile.value, profile)}")
    if redirections := _redirections(jil, variables):
        lines.append(f"exec {' '.join(redirections)}")
    if re.search(r"\b(sendevent|autorep|autostatus)\b", command.value):
        text = _("Its command talks to AutoSys. Replace that with a wait, an output or a step.")
        jil.job.lose(command.place, text)
    if _FOR_WINDOWS.search(command.value):
        text = _("Its command looks made for Windows, and Dueline runs it through sh. Adapt it.")
        jil.job.lose(command.place, text)
    return "\n".join([*lines, variables.in_command(command)])


def _redirections(jil: JilJob, variables: Variables) -> list[str]:
    found, output = [], ""
    for key, stream in [("std_in_file", ""), ("std_out_file", ""), ("std_err_file", "2")]:
        file = jil.take(key)
        if file is None:
            continue
        path = file.value.lstrip("> \t").strip('"')
        if not path or path.lower().startswith(("$$blob", "$$glob.")):
            jil.job.lose(file.place, _("%s is no file, and is left out. Name a file.") % key)
        elif key == "std_in_file":
            found.append(f"<{variables.as_shell_word(path, file)}")
        elif path == output:
            found.append("2>&1")
        else:
            # AutoSys appends, unless the name starts with a single ">".
            mark = ">" if re.match(">(?!>)", file.value) else ">>"
            found.append(f"{stream}{mark}{variables.as_shell_word(path, file)}")
            output = path
            text = _("Its %s still gets the output. To see that in Dueline, remove the exec line.")
            jil.job.remark(file.place, text % key)
    return found


def _warning_codes(jil: JilJob) -> list[int]:
    """The exit codes beside 0 that succeed. A warning is a success for all that waits."""
    highest = jil.number("max_exit_success", 10**9)
    succeeding, failing = _codes(jil, "success_codes"), _codes(jil, "fail_codes")
    codes = set(range(min(highest[1], _HIGHEST_EXIT_CODE) + 1)) if highest else {0}
    if succeeding:
        codes = succeeding[1]
    if failing:
        codes -= failing[1]
        text = _("Other codes than its fail_codes may fail too. List those in “warning_codes”.")
        jil.job.lose(failing[0].place, text)
    if 0 not in codes and (cause := failing or succeeding):
        jil.job.lose(cause[0].place, _("Exit code 0 always succeeds. Adapt the command."))
    return sorted(codes - {0})


def _codes(jil: JilJob, key: str) -> tuple[Attribute, set[int]] | None:
    attribute = jil.take(key)
    if attribute is None:
        return None
    codes: set[int] = set()
    for word in words_of(attribute):
        found = re.fullmatch("([0-9]{1,9})(?:-([0-9]{1,9}))?", word)
        if not found:
            jil.unreadable(attribute, _("a list such as 0,4,10-12"))
            return None
        codes.update(range(int(found[1]), min(int(found[2] or found[1]), _HIGHEST_EXIT_CODE) + 1))
    return attribute, codes


def _file_wait(jil: JilJob, file: Attribute, variables: Variables, server: str) -> dict[str, str]:
    if re.search(r"`|\$\(", file.value):
        text = _("Its watch_file holds a command. Write a file wait with a date's placeholder.")
        jil.job.leave_out(file.place, text)
    interval = jil.number("watch_interval", MAX_SECONDS)
    return {
        "file": variables.with_placeholders(file),
        **({"server": server} if server else {}),
        "settle": f"{interval[1] if interval else _SETTLE}s",
    }
