"""A unit's `Condition…=` and `Assert…=` settings."""

import re
import shlex

from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.systemd.environment import with_wildcards
from scheduler_site.definitions.importers.systemd.translation import Translation, about, essential
from scheduler_site.definitions.importers.systemd.unit_files import Setting
from scheduler_site.definitions.importers.systemd.words import Word, for_shell, from_home
from tasks.conditions.file_exists import as_literal

#: The options of `test` that must all hold.
_PATH_TESTS = {
    "PathExists": "e",
    "PathExistsGlob": "e",
    "PathIsDirectory": "d",
    "PathIsSymbolicLink": "L",
    "FileNotEmpty": "fs",
    "FileIsExecutable": "fx",
}
#: By its test, what follows a path so that a condition on a file's existence means the same.
_AS_EXISTENCE = {"e": "", "d": "/."}
#: Those conditions would take the other characters for a placeholder or an escape.
_PLAIN_PATH = re.compile(r"[/~][^$\\{}]{0,300}")


def guards_of(translation: Translation) -> list[str]:
    """The shell's lines that end the command early. What `only_if` can check goes there."""
    unit, lines = translation.unit, []
    # systemd asks the conditions first, and an empty value empties all of its kind.
    for kind in ("Condition", "Assert"):
        keys = {setting.key for setting in unit.settings if setting.key.startswith(kind)}
        for setting in unit.all("Unit", *keys):
            options = _PATH_TESTS.get(setting.key.removeprefix(kind))
            # systemd ignores a path that is not absolute, and `|` makes one of several enough.
            if options and setting.value.removeprefix("!").lstrip().startswith(("/", "%")):
                with essential(setting):
                    lines += _guard(translation, setting, options, is_assertion=kind == "Assert")
            else:
                text = _("Not checked, so the task runs regardless. Check it in the command.")
                translation.job.warn(setting.place, about(setting, text))
    return lines


def _guard(
    translation: Translation, setting: Setting, options: str, is_assertion: bool
) -> list[str]:
    job, is_negated = translation.job, setting.value.startswith("!")
    word = translation.specifiers.resolve(setting.value.removeprefix("!").lstrip())
    if not is_assertion and (path := _pattern_of(word, setting.key.endswith("Glob"))):
        only_if = job.task.setdefault("only_if", [])
        if options in _AS_EXISTENCE:
            key = "file_missing" if is_negated else "file_exists"
            only_if.append({key: path + _AS_EXISTENCE[options]})
            return []
        # A missing file is the usual reason why the other tests fail.
        if not is_negated and options != "L":
            only_if.append({"file_exists": path})
    if setting.key.endswith("Glob"):
        test = f'{{ set -- {with_wildcards(word)}; [ -e "$1" ]; }}'
    else:
        test = " && ".join(f"[ -{option} {for_shell(word)} ]" for option in options)
    if not is_assertion:
        note_ok_when_unmet(translation, setting)
    message = shlex.quote(f"Not run: {setting.key}={setting.value} is not met.")
    unmet = f"echo {message}; exit {int(is_assertion)}"
    return [f"if {test}; then {unmet}; fi" if is_negated else f"{test} || {{ {unmet}; }}"]


def _pattern_of(word: Word, has_wildcards: bool) -> str:
    """The path as `file_exists` takes it. Empty if that cannot spell it."""
    path = from_home(word) or ""
    if not _PLAIN_PATH.fullmatch(path):
        return ""
    return path if has_wildcards else as_literal(path)


def note_ok_when_unmet(translation: Translation, setting: Setting) -> None:
    text = _(
        "The command checks it. If it is not met, the execution is ok and not skipped, and its "
        "output says so. Mind that in what waits for it."
    )
    translation.job.warn(setting.place, about(setting, text))
