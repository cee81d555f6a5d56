"""The lines of a crontab, read as cron reads them."""

import re
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

_VARIABLE = re.compile(r"""("[^"=]+"|'[^'=]+'|[^\s=]+)\s*=(.*)""")
#: A leading dash only tells cron not to log the job.
_JOB = re.compile(r"-?(@\S+|(?:\S+\s+){4}\S+)\s+(\S.*)")
_UNTIL_PERCENT = re.compile(r"((?:\\.|[^\\%])*+\\?)%?(.*)")


class Job(NamedTuple):
    expression: str
    user: str
    command: str
    stdin: str


def read_variable(line: str) -> tuple[str, str] | None:
    """Cron expands nothing in a value, and takes a `#` as part of it."""
    match = _VARIABLE.fullmatch(line)
    return (_unquoted(match[1]), _unquoted(match[2].strip())) if match else None


def read_job(line: str, system: bool) -> Job:
    match = _JOB.fullmatch(line)
    if not match:
        raise ValidationError(_("It is neither a variable nor five time fields and a command."))
    user, rest = "", match[2]
    if system:
        user, rest = [*rest.split(maxsplit=1), ""][:2]
        if not rest or not re.fullmatch(r"[\w.@$-]+", user):
            raise ValidationError(_("In a system crontab a user stands before the command."))
    if re.match(r"[*?]\s", rest):
        raise ValidationError(_("It has more than five time fields."))
    command, stdin = _UNTIL_PERCENT.findall(rest)[0]
    if not command.strip():
        raise ValidationError(_("It has no command."))
    stdin = _percents_replaced(stdin)
    if stdin and not stdin.endswith("\n"):
        stdin += "\n"
    return Job(" ".join(match[1].split()), user, _percents_replaced(command), stdin)


def _percents_replaced(text: str) -> str:
    return re.sub(r"\\.|%", lambda found: {"%": "\n", "\\%": "%"}.get(found[0], found[0]), text)


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text
