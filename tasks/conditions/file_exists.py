"""A file is there, or is not."""

import glob
import re

from django import forms
from django.utils.translation import gettext_lazy as _

from dueline import Condition, Context
from dueline.action import Settings
from tasks import placeholders
from tasks.conditions.host import ask

# With an empty IFS, an unquoted variable is matched against names and not split.
_LOOK = 'IFS=; for name in $path; do [ ! -e "$name" ] || { echo found; break; }; done'


class FileExistsForm(forms.Form):
    path = forms.CharField(
        label=_("Path"),
        max_length=1000,
        validators=[placeholders.check_formats_in],
        help_text=_(
            "It may hold * and ?, a parameter as ${name}, and ${DUELINE_BUSINESS_DATE:%Y%m%d}."
        ),
    )


class FileExists(Condition):
    label = _("A file exists")
    description = _("On the host where the task runs.")
    form = FileExistsForm
    needs_host_grant = True

    def check(self, settings: Settings, context: Context) -> str | None:
        path, is_there = self._look(settings, context)
        return None if is_there else f"There is no file {path}."

    def _look(self, settings: Settings, context: Context) -> tuple[str, bool]:
        """The path as it may be shown, and whether anything matches it."""
        values = placeholders.values_of(context)
        pattern = placeholders.fill(settings["path"], values, as_literal)

        def shown(match: re.Match[str]) -> str:
            is_secret = match[2] in context.secret_names
            return match[0] if is_secret else placeholders.fill(match[0], values)

        path = placeholders.PLACEHOLDER.sub(shown, settings["path"])
        return path, bool(ask(context, _LOOK, path, pattern))

    def parameters_needed(self, settings: Settings) -> list[str]:
        return placeholders.names_in(settings.get("path", ""))

    def summary(self, settings: Settings) -> str:
        return _("The file %(path)s exists") % settings


class FileMissing(FileExists):
    label = _("A file does not exist")

    def check(self, settings: Settings, context: Context) -> str | None:
        path, is_there = self._look(settings, context)
        return f"There is a file {path}." if is_there else None

    def summary(self, settings: Settings) -> str:
        return _("The file %(path)s does not exist") % settings


def as_literal(text: str) -> str:
    """Escape the text, so that a shell finds no wildcard in it."""
    return glob.escape(text).replace("\\", "[\\\\]")
