"""A step that runs a command or a script, as shell text."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.frame.failing import failing_with
from scheduler_site.definitions.importers.frame.quoting import end_mark
from scheduler_site.definitions.importers.rundeck.context import IN_SCRIPTS, Context
from scheduler_site.definitions.importers.rundeck.entries import Entry
from scheduler_site.definitions.parsing.shapes import Definition, quoted

_SHELL = r"(?:/[\w/.-]*/)?(?:ba|da|k|z|a)?sh"
#: A shell with nothing but options, which a script's `shell` can take.
_PLAIN_SHELL = re.compile(rf"(?:/usr/bin/env +)?{_SHELL}(?: +-[abefuvxl]+)*", re.ASCII)
_ANY_SHELL = re.compile(rf"(?:^|[\s!]){_SHELL}(?!\S)")
#: These run the script as another user, and leave its language to its first line.
_AS_ANOTHER_USER = re.compile(r"(?:/\S*/)?(?:sudo|su|runuser|doas)\b")
_OTHER_LANGUAGE = re.compile(r"\b(?:python|perl|ruby|node|php|pwsh|powershell|groovy|cmd\b)", re.I)
_PYTHON_TEXT = re.compile(rf"""(?<![\w"'\\])(["']){IN_SCRIPTS.pattern}\1(?!["'])""")
_RESULT = {
    "RD_RESULT_RESULTCODE": '"$code"',
    "RD_RESULT_REASON": "NonZeroResultCode",
    "RD_RESULT_MESSAGE": '"Result code was $code"',
}
_FILE = '"$script"'


class Code(NamedTuple):
    #: For /bin/sh, so that it can be joined with other steps.
    text: str
    #: The keys of a task that runs it alone, where these are easier to read.
    alone: Definition | None = None
    #: The start of `text`, which fails while the step lacks something that was not imported.
    checks: str = ""

    @property
    def keys(self) -> Definition:
        if self.alone:
            return self.alone
        return {"script": {"text": self.text}} if "\n" in self.text else {"command": self.text}


def runs_locally(step: Entry) -> bool:
    return step["type"].text == "localexec"


def code_of(step: Entry, context: Context) -> Code:
    command = step["configuration"]["command"] if runs_locally(step) else step["exec"]
    if command:
        context.find_bash(command.text, command.place)
        return _checked(context.command(command.text, command.place), context)
    if step["script"]:
        return _inline_script(step, context)
    if file := step["scriptfile"]:
        context.job.lose(
            file.place,
            _(
                "Rundeck copied %s from its own server, and could fill in its @…@ tokens. Put "
                "the file where the step runs, and have it read RD_OPTION_… instead."
            )
            % quoted(file.text),
        )
        step.accept("expandTokenInScriptFile", "fileExtension")
        path = context.command("'" + file.text.replace("'", "'\\''") + "'", file.place)
        return _checked(_invocation(step, path, context), context)
    if step["scripturl"]:
        what = _("A script from a URL is not downloaded.")
    elif step["type"]:
        what = _("The step plug-in %s has no counterpart.") % quoted(step["type"].text)
    else:
        what = _("This step has no command, script or job.")
    step.accept(*step.names)
    return stand_in(what, step, context)


def _checked(text: str, context: Context) -> Code:
    checks = context.first_lines()
    return Code(checks + text, checks=checks)


def stand_in(what: str, step: Entry, context: Context) -> Code:
    """Work that cannot be carried over must fail, or its job would succeed without it."""
    context.job.warn(step.place, _("%s The step fails until you give it a command.") % what)
    text = failing_with(_("Not imported from Rundeck: %s") % what)
    return Code(text, checks=text)


def with_handler(step: Code, handler: Entry, context: Context, recovers: bool) -> Code:
    within = replace(context, given=context.given | _RESULT.keys())
    text = code_of(handler, within).text
    results = [f"export {name}={value}" for name, value in _RESULT.items() if name in text]
    # What the import lacks is no failure to handle: a handler that recovered would hide it.
    checks = [step.checks.removesuffix("\n")] if step.checks else []
    work = step.text.removeprefix(step.checks) or "# The step's command goes here.\nfalse"
    lines = [*checks, _apart(work), "code=$?", '[ "$code" = 0 ] && exit', "# The error handler"]
    ending = [] if recovers else ['exit "$code"']
    return Code("\n".join([*lines, *results, _apart(text), *ending]))


def in_turn(steps: Sequence[Code], keeps_going: bool) -> Code:
    """One script that runs them all. It fails if any of them does."""
    if len(steps) == 1:
        return steps[0]
    # Not `( … ) || exit`, inside which a shell ignores `set -e`.
    check = 'code=$?; [ "$code" = 0 ] || ' + ("failed=$code" if keeps_going else 'exit "$code"')
    text = "\n".join(f"{_apart(step.text)}\n{check}" for step in steps)
    return Code(f'failed=0\n{text}\nexit "$failed"' if keeps_going else text)


def _apart(text: str) -> str:
    return f"(\n{text}\n)"


def _inline_script(step: Entry, context: Context) -> Code:
    script, interpreter = step["script"], step["scriptInterpreter"].text
    text = script.as_typed.rstrip("\n") + "\n"
    first_line = text.partition("\n")[0] if text.startswith("#!") else ""
    changes_user = bool(_AS_ANOTHER_USER.match(interpreter))
    names_language = _ANY_SHELL.search(interpreter) or _OTHER_LANGUAGE.search(interpreter)
    language = interpreter if names_language or not changes_user else ""
    language = language or first_line[2:].strip() or "sh"
    if changes_user and (IN_SCRIPTS.search(text) or "RD_" in text):
        context.job.warn(
            step["scriptInterpreter"].place,
            _("The script reads its values from the environment. See that %s passes RD_… on.")
            % quoted(interpreter),
        )
    if not (first_line or interpreter):
        context.find_bash(text, script.place)
    if _ANY_SHELL.search(language):
        text = context.script(text, script.place, must_be_set=changes_user)
    else:
        text = _in_another_language(text, language, script, context)
    invocation = _invocation(step, _FILE, context)
    in_a_file = _checked(_as_a_file(text, step, changes_user) + invocation, context)
    if (
        changes_user
        or not _PLAIN_SHELL.fullmatch(language)
        or step["interpreterArgsQuoted"].is_true()
    ):
        return in_a_file
    arguments = invocation.partition(_FILE)[2]
    first_lines = in_a_file.checks + (f"set --{arguments}\n" if arguments else "")
    head = f"{first_line}\n" if first_line else ""
    body = text.partition("\n")[2] if first_line else text
    shell = {"shell": language} if interpreter else {}
    if re.search(r"\$0|\$\{0|BASH_SOURCE", body) or len(language) > 100:
        return in_a_file
    return in_a_file._replace(alone={"script": {"text": head + first_lines + body}, **shell})


def _in_another_language(text: str, language: str, script: Entry, context: Context) -> str:
    context.find_variables(text, script.place)
    if "python" in language:
        text = _PYTHON_TEXT.sub(
            lambda found: (
                f"__import__({found[1]}os{found[1]}).environ"
                f"[{found[1]}{context.need(found, script.place)}{found[1]}]"
            ),
            text,
        )
    if left := [
        (found[0], context.need(found, script.place)) for found in IN_SCRIPTS.finditer(text)
    ]:
        message = _(
            "Values are not pasted into scripts. The step fails until its script reads the "
            "environment variable %(name)s for %(token)s, and likewise for any other token."
        ) % {"token": quoted(left[0][0]), "name": left[0][1]}
        context.job.warn(script.place, message)
        context.stop_with(message + " " + _("Then remove this line."))
    return text


def _as_a_file(text: str, step: Entry, is_for_others: bool) -> str:
    """The lines that write the script to a temporary file, as Rundeck does."""
    extension = step["fileExtension"].text.lstrip(".")
    name = shlex.quote("script" + (f".{extension.replace('/', '')}" if extension else ""))
    mark = end_mark(text)
    return (
        "folder=$(mktemp -d) || exit\n"
        "trap 'rm -rf \"$folder\"' EXIT\n"
        "trap 'exit 143' TERM\n"
        f'script="$folder"/{name}\n'
        f"cat > {_FILE} <<'{mark}' || exit\n{text}{mark}\n"
        f'chmod {755 if is_for_others else 700} "$folder" {_FILE}\n'
    )


def _invocation(step: Entry, file: str, context: Context) -> str:
    interpreter, arguments = (
        context.command(step[key].text, step[key].place) for key in ("scriptInterpreter", "args")
    )
    is_placed = "${scriptfile}" in interpreter
    if step["interpreterArgsQuoted"].is_true() and interpreter and not is_placed:
        # The interpreter takes one text for a shell of its own, so each word is quoted for that.
        each_quoted = (
            """for word; do printf "'%s' " "$(printf %s "$word" | sed "s/'/'\\\\\\\\''/g")"; done"""
        )
        return f'set -- {file} {arguments}\n{interpreter} "$({each_quoted})"'
    words = [interpreter.replace("${scriptfile}", file), "" if is_placed else file, arguments]
    return " ".join(filter(None, words))
