"""The application's side: its settings, its maintains, and the process that one runs in."""

import os
import sys
from importlib import import_module
from importlib.metadata import entry_points

import django
from django.conf import settings
from django.utils.module_loading import autodiscover_modules

from dueline.action import Failure
from dueline.maintains import Maintain, public_maintains
from dueline.process import MaintainProcess


def setting(name: str) -> str:
    return str(getattr(settings, name, None) or os.environ.get(name, "")).strip()


def maintains() -> dict[str, Maintain]:
    """From each app's `maintains` module, installed packages, and whatever else was imported."""
    try:
        autodiscover_modules("maintains")
        for entry_point in entry_points(group="dueline.maintains"):
            import_module(entry_point.module)
    except Exception as error:
        raise Failure(f"its maintains do not import: {type(error).__name__}: {error}") from error
    by_name: dict[str, Maintain] = {}
    for entry in public_maintains():
        if (first := by_name.setdefault(entry.name, entry)) is not entry:
            raise Failure(f"{entry.name} is defined in {first.module} and in {entry.module}")
    return by_name


def start_process() -> MaintainProcess:
    """A new interpreter with the application's settings, since a threaded server cannot fork."""
    module = os.environ.get("DJANGO_SETTINGS_MODULE")
    if not module:
        raise Failure("it needs DJANGO_SETTINGS_MODULE, to run maintains in a process of their own")
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(each or "." for each in sys.path)}
    setup = {"function": f"{__name__}:set_up", "arguments": {}}
    try:
        return MaintainProcess(setup, environment, setting("DUELINE_CALLBACK_PYTHON"))
    except OSError as error:
        raise Failure(f"it cannot start Python ({error}); set DUELINE_CALLBACK_PYTHON") from None


def set_up() -> None:
    django.setup()
    # What a maintain starts has no use for it.
    os.environ.pop("DUELINE_CALLBACK_TOKEN", None)
