"""`ExecStart=` and its kin as lines for the shell, which start the same programs and arguments."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.systemd.environment import Environment
from scheduler_site.definitions.importers.systemd.translation import Translation, about, essential
from scheduler_site.definitions.importers.systemd.unit_files import Setting
from scheduler_site.definitions.importers.systemd.words import (
    NAME,
    Word,
    as_text,
    for_shell,
    raw_words,
    unquoted,
    with_variables,
)

_PREFIXES = "@-:+!|"
#: What systemd sets for a service, and nothing sets for a task.
_OF_SYSTEMD = re.compile(
    r"\$\{?(MAINPID|SERVICE_RESULT|EXIT_CODE|EXIT_STATUS|INVOCATION_ID|TRIGGER_\w+"
    r"|(?:RUNTIME|STATE|CACHE|LOGS|CONFIGURATION|CREDENTIALS)_DIRECTORY)\b"
)


class CommandLine(NamedTuple):
    text: str
    may_fail: bool
    setting: Setting


def command_lines(service: Translation, key: str, environment: Environment) -> list[CommandLine]:
    lines = []
    for setting in service.unit.all("Service", key):
        with essential(setting):
            lines += [
                _command_line(service, setting, words, environment)
                for words in _commands_in(setting.value)
            ]
        if (used := _OF_SYSTEMD.search(setting.value)) and used[1] not in environment.parameters:
            text = _("Only systemd sets $%s, so the command fails. Give it as a parameter.")
            service.job.lose(setting.place, about(setting, text % used[1]))
            # Left empty, it would make a path below that folder one below the root.
            lines.insert(0, CommandLine(f': "${{{used[1]}:?}}"', False, setting))
    return lines


def _commands_in(text: str) -> Iterator[list[str]]:
    words: list[str] = []
    for raw in (*raw_words(text), ";"):
        if raw != ";":
            words.append(";" if raw == "\\;" else unquoted(raw))
        elif words:
            yield words
            words = []


def _command_line(
    service: Translation, setting: Setting, words: list[str], environment: Environment
) -> CommandLine:
    first, *arguments = words
    program = first.lstrip(_PREFIXES)
    prefixes = first.removesuffix(program)
    if "|" in prefixes:
        raise ValidationError(_("The prefix | has no counterpart. Write it with sh -c."))
    if "@" in prefixes:
        arguments = arguments[1:]
        text = _("The program gets its own path as its name. Check whether it goes by that.")
        service.job.lose(setting.place, about(setting, text))
    if {"+", "!"}.intersection(prefixes) and service.unit.has("Service", "User"):
        text = _("It ran as root, and now runs as the task's user. Add sudo if it needs to.")
        service.job.lose(setting.place, about(setting, text))
    spelt = [_program(service.specifiers.resolve(program))]
    for argument in arguments:
        word = service.specifiers.resolve(argument)
        if ":" in prefixes:
            spelt.append(for_shell(word))
        elif argument.startswith("$") and not argument.startswith(("${", "$$")):
            spelt += _split_variable(service, setting, (as_text(word) or "")[1:], environment)
        else:
            spelt.append(for_shell(with_variables(word)))
    return CommandLine(" ".join(spelt), "-" in prefixes, setting)


def _program(word: Word) -> str:
    text = as_text(word)
    if (text is None and not word[0]) or word[0].startswith("/"):
        return for_shell(word)
    if not text or not re.fullmatch(r"\w[\w.+@ -]*", text):
        raise ValidationError(_("The program must be an absolute path or a plain name."))
    # `env` finds the program, where the shell would take its own `echo`, `time` or `exit`.
    return f"env {for_shell(word)}"


def _split_variable(
    service: Translation, setting: Setting, name: str, environment: Environment
) -> list[str]:
    """`$NAME` as a word of its own. systemd heeds quotes in the value, and the shell does not."""
    if not NAME.fullmatch(name):
        text = _("As by systemd, a word that starts with $ and is no variable is dropped. Use $$.")
        service.job.remark(setting.place, about(setting, text))
        return []
    parameter = environment.parameters.get(name, {})
    has_quotes = re.search(r"""["'\\]""", parameter.get("value", ""))
    if has_quotes and not environment.reads_files and "type" not in parameter:
        words = raw_words(parameter["value"].replace("\n", " "))
        return [for_shell([unquoted(raw, decodes=False)]) for raw in words]
    if has_quotes or environment.reads_files:
        text = _("$%s is split at each space, even inside quotes. Check that its value has none.")
        (service.job.lose if has_quotes else service.job.remark)(
            setting.place, about(setting, text % name)
        )
    return [f"${name}"]
