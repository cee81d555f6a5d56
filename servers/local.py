"""Intervals that local and remote commands share."""

from importlib import import_module
from typing import Any

#: How often `interrupted` is checked while a command prints nothing.
CHECK_SECONDS = 0.2
#: How long output is still taken from children, such as a `tee`, once the command has ended.
LINGER_SECONDS = 0.5


def __getattr__(name: str) -> Any:
    if name != "LocalHost":
        raise AttributeError(name)
    return import_module("tasks.runtime.keeper.local").LocalHost
