import os
from pathlib import Path

FOLDER = Path(os.environ["SHOP_FOLDER"])
SECRET_KEY = "for tests only"
ALLOWED_HOSTS = ["127.0.0.1"]
INSTALLED_APPS = ["tasks"]
MIDDLEWARE = ["django.middleware.csrf.CsrfViewMiddleware", "django.middleware.gzip.GZipMiddleware"]
ROOT_URLCONF = "shop"
DATABASES = {
    alias: {"ENGINE": "django.db.backends.sqlite3", "NAME": FOLDER / f"{alias}.sqlite3"}
    for alias in ("default", "archive")
}
DUELINE_CALLBACK_FOLDER = FOLDER / "calls"
