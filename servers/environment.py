"""What a child process inherits. The keeper imports this: no Django here."""

import os

#: Set in the environment of an attempt's processes, so that they can be found later.
MARKER_VARIABLE = "DUELINE_ATTEMPT"

#: Variables as they were before Django changed them. None stands for one that was not set.
_original: dict[str, str | None] = {}


def remember_time_zone() -> None:
    """The settings call this, just before Django sets TZ to Dueline's own zone."""
    _original.setdefault("TZ", os.environ.get("TZ"))


def starting_environment() -> dict[str, str]:
    """This process's environment, with the TZ that it was started with."""
    merged = {**os.environ, **_original}
    return {name: value for name, value in merged.items() if value is not None}


def child_environment() -> dict[str, str]:
    """`starting_environment` without Dueline's settings, some of which are secrets."""
    return {
        name: value
        for name, value in starting_environment().items()
        if not name.startswith("DUELINE_") and name != "DJANGO_SETTINGS_MODULE"
    }
