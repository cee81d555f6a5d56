"""The host's processors are not too busy."""

import re
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from dueline import Condition, Context, Failure
from dueline.action import Settings
from tasks.conditions.host import ask

SAMPLE_SECONDS = 1


class PercentField(forms.IntegerField):
    def to_python(self, value: Any) -> int | None:
        return super().to_python(value.removesuffix("%") if isinstance(value, str) else value)


class CpuBelowForm(forms.Form):
    percent = PercentField(label=_("Percent"), min_value=1, max_value=100)


class CpuBelow(Condition):
    label = _("CPU below")
    description = _("The use of all processors over one second, on the host where the task runs.")
    form = CpuBelowForm

    def check(self, settings: Settings, context: Context) -> str | None:
        used = _remote_use(context) if context.server else _local_use()
        if used < settings["percent"]:
            return None
        return f"CPU use is {used:.0f}%, not below {settings['percent']}%."

    def summary(self, settings: Settings) -> str:
        return _("CPU below %(percent)s%%") % settings


def _local_use() -> float:
    import psutil

    return psutil.cpu_percent(SAMPLE_SECONDS)


def _remote_use(context: Context) -> float:
    sample = "head -n 1 /proc/stat"
    text = ask(context, f"{sample} && sleep {SAMPLE_SECONDS} && {sample}", "the CPU use")
    lines = re.findall(r"^cpu((?: +\d+){8})", text, re.MULTILINE)
    if len(lines) != 2:
        raise Failure("Cannot read the CPU use: /proc/stat has an unknown form.")
    before, after = (map(int, line.split()) for line in lines)
    # user, nice, system, idle, iowait, irq, softirq, steal
    spent = [max(0, new - old) for old, new in zip(before, after, strict=True)]
    return 100 * (sum(spent) - spent[3] - spent[4]) / max(sum(spent), 1)
