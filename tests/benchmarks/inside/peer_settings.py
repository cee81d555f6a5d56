"""The peers' Django project. Its database has Dueline's own options."""

import os
from pathlib import Path

SECRET_KEY = "nothing is served"
TIME_ZONE = "UTC"
INSTALLED_APPS = ["django_apscheduler", "django_celery_beat"]
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": Path(os.environ["DUELINE_HOME"]) / "peer.sqlite3",
        # Or beat would open the database again for every job that it sends.
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
        },
    }
}
CELERY_BROKER_URL = os.environ.get("PEER_BROKER_URL", "memory://")
CELERY_TIMEZONE = TIME_ZONE
