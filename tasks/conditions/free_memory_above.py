"""The host has memory to spare."""

import re

from django import forms
from django.utils.translation import gettext_lazy as _

from dueline import Condition, Context, Failure
from dueline.action import Settings
from tasks.conditions.host import SizeField, ask, format_size, parse_size


class FreeMemoryAboveForm(forms.Form):
    size = SizeField(label=_("Size"), help_text=_("Such as 500MB or 2GB."))


class FreeMemoryAbove(Condition):
    label = _("Free memory above")
    description = _("The memory available without swapping, on the host where the task runs.")
    form = FreeMemoryAboveForm

    def check(self, settings: Settings, context: Context) -> str | None:
        free = _remote_free(context) if context.server else _local_free()
        if free > parse_size(settings["size"]):
            return None
        return f"Free memory is {format_size(free)}, not above {settings['size']}."

    def summary(self, settings: Settings) -> str:
        return _("Free memory above %(size)s") % settings


def _local_free() -> int:
    import psutil

    return psutil.virtual_memory().available


def _remote_free(context: Context) -> int:
    text = ask(context, "cat /proc/meminfo", "the free memory")
    if not (match := re.search(r"^MemAvailable: +(\d+) kB", text, re.MULTILINE)):
        raise Failure("Cannot read the free memory: /proc/meminfo has no MemAvailable.")
    return int(match[1]) * 1024
