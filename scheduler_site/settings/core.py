"""The home, the database, keys and the time zone."""

from importlib.util import find_spec
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import django_stubs_ext
from django.core.exceptions import ImproperlyConfigured

from scheduler_site.settings.environment import HOME, env

django_stubs_ext.monkeypatch()

DUELINE_HOME = HOME
#: Fernet keys, newest first. Without any, the key file holds them, one a line.
DUELINE_ENCRYPTION_KEYS = env.list("DUELINE_ENCRYPTION_KEY", default=[])
DUELINE_KEY_FILE = HOME / "encryption.key"
DUELINE_MULTI_DATABASE = env.bool("DUELINE_MULTI_DATABASE", default=False)
DUELINE_DATABASE_PARAMETER = env.str("DUELINE_DATABASE_PARAMETER", default="_database_")
DUELINE_BROKER_URL = env.str("DUELINE_BROKER_URL", default="")
#: Where people reach the web app, for links in reports.
DUELINE_URL = env.str("DUELINE_URL", default="").rstrip("/")


def _database(url: str) -> dict[str, Any]:
    if not url:
        return {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": HOME / "dueline.sqlite3",
            "OPTIONS": {
                "transaction_mode": "IMMEDIATE",
                "timeout": 30,
                "init_command": (
                    "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;"
                    "PRAGMA journal_size_limit=67108864"
                ),
            },
        }
    if not url.startswith(("postgres://", "postgresql://")):
        raise ImproperlyConfigured(
            "DUELINE_DATABASE_URL must start with postgresql://. Unset it to use SQLite."
        )
    if not find_spec("psycopg"):
        raise ImproperlyConfigured("PostgreSQL needs its driver: install Dueline's postgres extra.")
    database: dict[str, Any] = env.db_url_config(url)
    # A cut connection must fail within a heartbeat's lease, not after TCP's quarter of an hour.
    patience = {
        "connect_timeout": 5,
        "keepalives_idle": 5,
        "keepalives_interval": 2,
        "keepalives_count": 3,
        "tcp_user_timeout": 15_000,
    }
    return database | {"OPTIONS": patience | database.get("OPTIONS", {})}


def _time_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ImproperlyConfigured(
            f"DUELINE_TIME_ZONE: {name!r} is no time zone. Use a name such as Europe/Madrid."
        ) from None


DATABASES = {"default": _database(env.str("DUELINE_DATABASE_URL", default=""))}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = _time_zone(env.str("DUELINE_TIME_ZONE", default="") or "UTC")
USE_TZ = True
LANGUAGE_CODE = "en"
