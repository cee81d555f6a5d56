"""The `script` task type: a Python or shell text that is stored with the task."""

import re
import sys
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from dueline import Context, Outcome
from dueline.action import Settings
from tasks.actions.command import CodeField, ProcessAction, ProcessForm, shell_argv

_SHELL_LINE = re.compile(r"#!\s*((?:\S*/env +(?:-S +)?)?[\w/.-]*sh(?: +[\w +-]*)?)(?:\n|\Z)")


class _ScriptTextForm(forms.Form):
    text = CodeField(label=_("Script"), rows=14)
    interpreter = forms.ChoiceField(
        label=_("Interpreter"),
        choices=[("shell", _("Shell")), ("python", _("Python"))],
        initial="shell",
        required=False,
    )


class ScriptForm(ProcessForm, _ScriptTextForm):
    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        if "interpreter" not in data:
            return data
        data["interpreter"] = data["interpreter"] or "shell"
        text = data.get("text", "")
        if data["interpreter"] == "python":
            if data.get("shell"):
                self.add_error("shell", _("A Python script has no shell."))
        elif text.startswith("#!") and not data.get("shell") and not _SHELL_LINE.match(text):
            self.add_error(
                "text", _("The first line names no shell. For Python, choose that interpreter.")
            )
        return data


class ScriptAction(ProcessAction):
    label = _("Script")
    description = _(
        "A Python or shell script kept with the task, on the worker's host or over SSH."
    )
    form = ScriptForm

    def run(self, settings: Settings, context: Context) -> Outcome:
        text = settings["text"]
        if settings.get("interpreter") == "python":
            # Unbuffered, so that output shows while it runs.
            argv = ["python3" if context.server else sys.executable, "-u", "-c", text]
        else:
            first_line = _SHELL_LINE.match(text)
            argv = shell_argv(settings.get("shell") or (first_line[1] if first_line else ""), text)
        return self.run_process(argv, settings, context)

    def summary(self, settings: Settings) -> str:
        return str(settings["text"])
