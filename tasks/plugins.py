"""The installed task types and conditions, the built-in ones among them."""

import logging
from collections.abc import Mapping
from functools import cache
from importlib.metadata import entry_points
from typing import TypeVar

from dueline import Action, Condition
from dueline.action import Settings

logger = logging.getLogger(__name__)

Plugin = TypeVar("Plugin")

_BUILT_IN = ("tasks.actions.", "tasks.conditions.")


@cache
def actions() -> dict[str, Action]:
    return _load("dueline.actions", Action)  # type: ignore[type-abstract]


@cache
def conditions() -> dict[str, Condition]:
    return _load("dueline.conditions", Condition)  # type: ignore[type-abstract]


def is_built_in(plugin: object) -> bool:
    return type(plugin).__module__.startswith(_BUILT_IN)


def maintain_named_by(task_type: str, settings: Settings) -> str:
    """The maintain that a task of this type runs with these settings; empty if it runs none."""
    action = actions().get(task_type)
    field = action.maintain_name_field if action else ""
    return str(settings.get(field) or "") if field else ""


def server_fields_of(task_type: str) -> Mapping[str, tuple[str, ...]]:
    action = actions().get(task_type)
    return action.server_fields if action else {}


def servers_named_by(task_type: str, settings: Settings) -> dict[str, str]:
    """The names of the servers in a task's settings, by field."""
    return {key: str(settings[key]) for key in server_fields_of(task_type) if settings.get(key)}


def needs_worker_host(action: Action, settings: Settings) -> bool:
    """Whether a task without a `server` needs the grant to use the worker's own host."""
    fields = action.server_fields
    return action.needs_host_grant and not (fields and all(map(settings.get, fields)))


def types_that_run_maintains() -> list[str]:
    return [key for key, action in actions().items() if action.maintain_name_field]


def _load(group: str, contract: type[Plugin]) -> dict[str, Plugin]:
    plugins: dict[str, Plugin] = {}
    offered = entry_points(group=group)
    # An installed plug-in keeps its name over a built-in one. That holds even if it does not load,
    # since tasks have settings for it.
    outside = {each.name for each in offered if not each.module.startswith(_BUILT_IN)}
    for entry_point in offered:
        if entry_point.name in outside and entry_point.module.startswith(_BUILT_IN):
            continue
        try:
            plugin = entry_point.load()()
            if not isinstance(plugin, contract):
                raise TypeError(f"it is no dueline.{contract.__name__}")
        except Exception as error:
            # One broken package must not keep the other plug-ins from loading.
            logger.error("The plug-in %s did not load: %s", entry_point.value, error)
        else:
            plugins[entry_point.name] = plugin
    return plugins
