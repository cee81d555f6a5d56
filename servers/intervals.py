"""The two intervals that can be set, and from which the worker's other timings follow.

They are read from the environment, which by then holds `dueline.env`, and not from Django's
settings, because the keeper process needs them and does not load Django.
"""

import os

_LONGEST = 3600


def _seconds(variable: str, default: int, least: int) -> int:
    text = os.environ.get(variable, "").strip() or str(default)
    if text.isdecimal() and least <= int(text) <= _LONGEST:
        return int(text)
    from django.core.exceptions import ImproperlyConfigured

    raise ImproperlyConfigured(
        f"{variable} must be a whole number of seconds from {least} to {_LONGEST}, not {text!r}."
    )


GRACE_VARIABLE = "DUELINE_GRACE"
#: How long a process has between TERM and KILL.
GRACE_SECONDS = _seconds(GRACE_VARIABLE, default=5, least=1)
#: A worker that is silent for this long is taken for dead. All processes must agree on it.
LEASE_SECONDS = _seconds("DUELINE_LEASE", default=30, least=3)
#: How often `interrupted` is checked while a command prints nothing.
CHECK_SECONDS = 0.2
#: How long output is still taken from children, such as a `tee`, once the command has ended.
LINGER_SECONDS = 0.5
