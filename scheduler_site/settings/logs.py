"""Logs go to stderr, as plain or JSON lines."""

from django.core.exceptions import ImproperlyConfigured

from scheduler_site.settings.environment import setting

_FORMATTERS = {
    "plain": {"format": "%(asctime)s %(levelname)s %(message)s"},
    "json": {
        "()": "pythonjsonlogger.json.JsonFormatter",
        "fmt": "%(levelname)s %(name)s %(message)s",
        "rename_fields": {"levelname": "level", "name": "logger"},
        "timestamp": True,
    },
}


def _choice(name: str, *choices: str) -> str:
    value = setting(name, choices[0]).lower()
    if value not in choices:
        raise ImproperlyConfigured(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
    return value


_LEVEL = _choice("DUELINE_LOG_LEVEL", "info", "debug", "warning", "error").upper()

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"lines": _FORMATTERS[_choice("DUELINE_LOG_FORMAT", *_FORMATTERS)]},
    "filters": {"ping_keys": {"()": "scheduler_site.ping_paths.HideKeys"}},
    "handlers": {
        "stderr": {"class": "logging.StreamHandler", "formatter": "lines", "filters": ["ping_keys"]}
    },
    # Libraries stay at warnings whatever the level: their debug lines hold URLs and passwords.
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        **{name: {"level": _LEVEL} for name in ("scheduler_site", "reports", "tasks", "servers")},
        "django": {"handlers": [], "level": "ERROR"},
        "apscheduler": {"level": "ERROR"},
        "paramiko": {"level": "CRITICAL"},
        "urllib3": {"level": "ERROR"},
        "waitress.queue": {"level": "ERROR"},
    },
}
