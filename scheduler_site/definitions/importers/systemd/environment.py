"""A service's variables: parameters for those that it sets, and shell for those that it reads."""

import re
from dataclasses import dataclass, field

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.frame.variables import parameter_for
from scheduler_site.definitions.importers.systemd.translation import Translation, about, essential
from scheduler_site.definitions.importers.systemd.unit_files import Setting
from scheduler_site.definitions.importers.systemd.words import (
    NAME,
    Expansion,
    Word,
    as_text,
    for_shell,
    raw_words,
    unquoted,
)
from scheduler_site.definitions.parsing.shapes import Definition
from scheduler_site.definitions.task.part_forms import validate_parameter_name

#: The file is no shell script: with `.`, the line `A=b c` would run `c`.
_READ_ENVIRONMENT = r"""read_environment() {
  dueline_lines=$(sed -nE -e 's/[[:space:]]+$//' \
    -e 's/^[[:space:]]*([A-Za-z_][A-Za-z0-9_]*)[[:space:]]*=[[:space:]]*/\1=/p' "$1")
  while IFS= read -r dueline_line; do
    dueline_value=${dueline_line#*=}
    case $dueline_value in
      *\\* | \"*\"?* | \'*\'?*) false ;;
      \"*\" | \'*\') dueline_value=${dueline_value#?}; dueline_value=${dueline_value%?} ;;
      [\"\']*) false ;;
    esac || { echo "$1: simplify the quoting of ${dueline_line%%=*}" >&2; exit 1; }
    [ -z "$dueline_line" ] || export "${dueline_line%%=*}=$dueline_value"
  done <<END
$dueline_lines
END
}"""


@dataclass
class Environment:
    #: By name.
    parameters: dict[str, Definition] = field(default_factory=dict)
    #: The shell's lines that set the others.
    lines: list[str] = field(default_factory=list)
    reads_files: bool = False


def environment_of(service: Translation) -> Environment:
    values: dict[str, Word] = {}
    for setting in service.unit.all("Service", "Environment"):
        with essential(setting):
            values |= _assignments(service, setting)
    environment = Environment()
    for name, value in values.items():
        if (text := as_text(value)) is None:
            environment.lines.append(f"export {name}={for_shell(value)}")
        else:
            environment.parameters[name] = parameter_for(name, text)
    if files := service.unit.all("Service", "EnvironmentFile"):
        environment.reads_files = True
        environment.lines += [_READ_ENVIRONMENT, *(_reading(service, each) for each in files)]
    return environment


def _assignments(service: Translation, setting: Setting) -> dict[str, Word]:
    values = {}
    try:
        words = [unquoted(raw) for raw in raw_words(setting.value)]
    except ValidationError:
        # The cause would quote the value.
        raise ValidationError(_("Its quoting or an escape is wrong.")) from None
    for word in words:
        first, *rest = service.specifiers.resolve(word)
        name, equals, value = first.partition("=")
        if equals and NAME.fullmatch(name):
            validate_parameter_name(name)
            values[name] = [value, *rest]
        else:
            text = _("As by systemd, a word that is not NAME=value is ignored. Check the quotes.")
            service.job.remark(setting.place, about(setting, text))
    return values


def _reading(service: Translation, setting: Setting) -> str:
    with essential(setting):
        path = with_wildcards(service.specifiers.resolve(setting.value.removeprefix("-")))
    text = _(
        "The command reads the file at each run, and fails on a value with a backslash or a line "
        "break. Let the task's user read it. Its values are not masked: make secrets parameters."
    )
    service.job.remark(setting.place, about(setting, text))
    unless_missing = '[ ! -e "$dueline_file" ] || ' if setting.value.startswith("-") else ""
    return f'for dueline_file in {path}; do {unless_missing}read_environment "$dueline_file"; done'


def with_wildcards(word: Word) -> str:
    """An absolute path for the shell, in which only wildcards are unquoted."""
    if not (word[0].startswith("/") or (not word[0] and len(word) > 1)):
        raise ValidationError(_("The path must be absolute."))
    spelt = ""
    for piece in filter(None, word):
        parts = (
            [piece] if isinstance(piece, Expansion) else re.split(r"([*?]|\[!?[\w.-]+\])", piece)
        )
        spelt += "".join(
            part if at % 2 else for_shell([part]) for at, part in enumerate(parts) if part
        )
    return spelt
