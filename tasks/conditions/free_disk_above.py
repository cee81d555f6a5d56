"""A disk of the host has room."""

import re

from django import forms
from django.utils.translation import gettext_lazy as _

from dueline import Condition, Context, Failure
from dueline.action import Settings
from tasks.conditions.host import SizeField, ask, format_size, parse_size


class FreeDiskAboveForm(forms.Form):
    size = SizeField(label=_("Size"), help_text=_("Such as 500MB or 2GB."))
    path = forms.CharField(
        label=_("Path"),
        required=False,
        max_length=1000,
        help_text=_("Any path on the disk. Left blank, it is /."),
    )


class FreeDiskAbove(Condition):
    label = _("Free disk above")
    description = _("The room on a disk of the host where the task runs.")
    form = FreeDiskAboveForm
    needs_host_grant = True

    def check(self, settings: Settings, context: Context) -> str | None:
        path = settings.get("path") or "/"
        subject = f"the free disk space at {path}"
        text = ask(context, 'df -Pk -- "$path"', subject, path)
        # The columns on either side, the device and the mount point, may hold spaces.
        if not (match := re.search(r" \d+ +\d+ +(-?\d+) +(?:\d+%|-) ", text)):
            raise Failure(f"Cannot read {subject}: the answer of df has an unknown form.")
        free = max(0, int(match[1])) * 1024
        if free > parse_size(settings["size"]):
            return None
        return f"Free disk space at {path} is {format_size(free)}, not above {settings['size']}."

    def summary(self, settings: Settings) -> str:
        values = {"size": settings["size"], "path": settings.get("path") or "/"}
        return _("Free disk space at %(path)s above %(size)s") % values
