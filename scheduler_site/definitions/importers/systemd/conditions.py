"""A unit's `Condition…=` and `Assert…=` settings."""

import re
import shlex

from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.systemd.environment import with_wildcards
from scheduler_site.definitions.importers.systemd.translation import Translation, about, essential
from scheduler_site.definitions.importers.systemd.unit_files import Setting
from scheduler_site.definitions.importers.systemd.words import as_text, for_shell

#: The options of `test` that must all hold.
_PATH_TESTS = {
    "PathExists": "e",
    "PathExistsGlob": "e",
    "PathIsDirectory": "d",
    "PathIsSymbolicLink": "L",
    "FileNotEmpty": "fs",
    "FileIsExecutable": "fx",
}
#: `file_exists` would read the other characters as wildcards or placeholders.
_PLAIN_PATH = re.compile(r"/[\w/.@+=:,-]{0,900}")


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
    path = as_text(word) or ""
    if options == "e" and not is_negated and not is_assertion and _PLAIN_PATH.fullmatch(path):
        job.task.setdefault("only_if", []).append({"file_exists": path})
        return []
    if setting.key.endswith("Glob"):
        test = f'{{ set -- {with_wildcards(word)}; [ -e "$1" ]; }}'
    else:
        test = " && ".join(f"[ -{option} {for_shell(word)} ]" for option in options)
    if not is_assertion:
        note_ok_when_unmet(translation, setting)
    message = shlex.quote(f"Not run: {setting.key}={setting.value} is not met.")
    unmet = f"echo {message}; exit {int(is_assertion)}"
    return [f"if {test}; then {unmet}; fi" if is_negated else f"{test} || {{ {unmet}; }}"]


def note_ok_when_unmet(translation: Translation, setting: Setting) -> None:
    text = _(
        "The command checks it. If it is not met, the execution is ok and not skipped, and its "
        "output says so. Use only_if where you can."
    )
    translation.job.warn(setting.place, about(setting, text))
