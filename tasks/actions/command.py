"""The `command` task type: a text for the shell, on the worker's host or over SSH."""

import re
import shlex
from collections.abc import Sequence
from typing import Any, ClassVar, cast

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _

from dueline import Command, Context, Failure, Outcome
from dueline.action import Settings
from dueline.host import OutputFile
from servers.validation import check_account
from servers.work import Work
from tasks import plugins
from tasks.actions.outliving import OutlivingAction
from tasks.actions.output_lines import read_outputs

DEFAULT_SHELL = "/bin/sh"
#: The text is one argument of its interpreter, and Linux takes 128 KiB for one.
MAX_TEXT_BYTES = 120_000
MAX_STDIN_BYTES = 1_000_000


class CodeField(forms.CharField):
    """Text that is kept as typed, but for the CRLF that browsers make of every line's end."""

    def __init__(self, *, max_bytes: int = MAX_TEXT_BYTES, rows: int = 3, **options: Any) -> None:
        widget = forms.Textarea({"rows": rows, "spellcheck": "false"})
        super().__init__(strip=False, widget=widget, **options)
        self.max_bytes = max_bytes

    def to_python(self, value: Any) -> str:
        if isinstance(value, list | dict):
            raise ValidationError(_("Enter a text. In a definition file, put it in quotes."))
        text = (super().to_python(value) or "").replace("\r\n", "\n")
        if len(text.encode(errors="replace")) > self.max_bytes:
            raise ValidationError(_("The limit is %(limit)d bytes.") % {"limit": self.max_bytes})
        return "" if self.required and text.isspace() else text


class ExitCodesField(forms.Field):
    """A list of exit codes, given as one or as text with commas."""

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(map(str, value)) if isinstance(value, list | tuple) else value

    def to_python(self, value: Any) -> list[int]:
        words = re.findall(r"[^\s,;]+", "" if value is None else str(self.prepare_value(value)))
        for word in words:
            if not re.fullmatch(r"[0-9]{1,3}", word) or not 1 <= int(word) <= 255:
                raise ValidationError(
                    _("“%(code)s” is not an exit code from 1 to 255.") % {"code": word}
                )
        return sorted({int(word) for word in words})


def _validate_shell(text: str) -> None:
    try:
        shlex.split(text)
    except ValueError:
        raise ValidationError(_("A quotation mark or a backslash is left open.")) from None


class ProcessForm(forms.Form):
    """The settings that commands and scripts share."""

    directory = forms.CharField(
        label=_("Directory"),
        required=False,
        max_length=1000,
        help_text=_("Where it runs. ~ is the home directory."),
    )
    become = forms.CharField(
        label=_("Become"),
        required=False,
        validators=[check_account],
        help_text=_("Over SSH, a user to run as by sudo. The server must list that user."),
    )
    shell = forms.CharField(
        label=_("Shell"),
        required=False,
        max_length=200,
        validators=[_validate_shell],
        help_text=_("Instead of /bin/sh, with any options: bash -eo pipefail."),
    )
    stdin = CodeField(label=_("Standard input"), required=False, max_bytes=MAX_STDIN_BYTES)
    arguments = forms.BooleanField(
        label=_("Pass the parameters as arguments too"),
        required=False,
        help_text=_("In their order. They are always in the environment."),
    )
    warning_codes = ExitCodesField(
        label=_("Exit codes that are warnings"), required=False, help_text=_("Such as 1, 24.")
    )


class _CommandTextForm(forms.Form):
    command = CodeField(
        label=_("Command"), help_text=_('A parameter is an environment variable: "$name".')
    )


class CommandForm(ProcessForm, _CommandTextForm):
    """Django lists the fields of the last base class first, so `command` comes first."""


class ProcessAction(OutlivingAction):
    """A type whose work is one process, judged by its exit code."""

    inline_fields: ClassVar[tuple[str, ...]] = tuple(ProcessForm.base_fields)
    server_types = ("ssh",)
    settings_to_rejoin = ("warning_codes", "directory")

    def run_process(self, argv: Sequence[str], settings: Settings, context: Context) -> Outcome:
        file = OutputFile() if context.output_names else None
        code = context.run(
            Command(
                [*argv, *(_arguments(context) if settings.get("arguments") else ())],
                context.environment,
                settings.get("directory") or "",
                settings.get("stdin") or "",
                file,
            )
        )
        return _outcome(code, file, settings, context)

    def rejoin(self, settings: Settings, context: Context) -> Outcome:
        file = OutputFile() if context.output_names else None
        code = cast(Work, context.host).attach(context.output, context.interrupted, file)
        return _outcome(code, file, settings, context)


def process_setting(task_type: str, settings: Settings, key: str) -> str:
    """A text of `ProcessForm`. A plug-in may mean something else by a key of the same name."""
    value = settings.get(key)
    return value if value and isinstance(plugins.actions().get(task_type), ProcessAction) else ""


def _outcome(code: int, file: OutputFile | None, settings: Settings, context: Context) -> Outcome:
    if file:
        read_outputs(file, context)
    if code == 0:
        return Outcome(exit_code=0)
    warns = code in (settings.get("warning_codes") or ())
    return Outcome("warning" if warns else "error", f"Exit code {code}.", code)


def shell_argv(shell: str | None, text: str) -> list[str]:
    """Further arguments become `$1` and so on."""
    words = shlex.split(shell) if shell else [DEFAULT_SHELL]
    return [*words, "-c", text, words[0]]


def _arguments(context: Context) -> list[str]:
    for name in context.parameters:
        if name in context.secret_names:
            raise Failure(
                f"The parameter {name} is secret, and `ps` would show it as an argument. "
                f'Turn `arguments` off and read "${name}" from the environment.'
            )
    return [context.environment[name] for name in context.parameters]


class CommandAction(ProcessAction):
    label = _("Command")
    description = _("A shell command, on the worker's host or over SSH.")
    form = CommandForm

    def run(self, settings: Settings, context: Context) -> Outcome:
        text = settings["command"]
        if settings.get("arguments"):
            text = f'{text.rstrip()} "$@"'
        return self.run_process(shell_argv(settings.get("shell"), text), settings, context)

    def summary(self, settings: Settings) -> str:
        return str(settings["command"])
