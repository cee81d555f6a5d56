"""A database's URL: Django's settings for it, and where it leads. No message quotes a URL."""

import re
import warnings
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import environ
from django.core.exceptions import ValidationError
from django.db import connection
from django.utils.translation import gettext as _

from dueline import Failure, Server

Database = dict[str, Any]

ESCAPING = "In a password, write / as %2F, ? as %3F and # as %23."

_MYSQL = "servers.databases.mysql"
_POSTGRESQL = "django.db.backends.postgresql"
_SQLITE = "django.db.backends.sqlite3"
#: The module that each engine needs, and the extra that installs it.
_DRIVERS = {_MYSQL: ("pymysql", "mysql"), _POSTGRESQL: ("psycopg", "postgres")}
_PORTS = {_MYSQL: 3306, "django.db.backends.mysql": 3306}
_THIS_HOST = ("", "localhost", "127.0.0.1", "::1")


def parse(url: str) -> Database:
    """Empty if it is no database's URL."""
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):
        database: Database = environ.Env.db_url_config(re.sub("^mariadb:", "mysql:", url))
        # Django's own backend needs a driver that has to be compiled, and stays if that is there.
        is_mysql = database.get("ENGINE") == "django.db.backends.mysql"
        if is_mysql and (find_spec("pymysql") or not find_spec("MySQLdb")):
            database["ENGINE"] = _MYSQL
        if "." in database.get("ENGINE", ""):
            return database
    return {}


def clean_url(url: str) -> str:
    """For a server, which is held to more than a datasource from the settings."""
    database = parse(url) if url.isprintable() else {}
    if database.get("ENGINE") == _SQLITE:
        if not url.startswith("sqlite:////") or database.get("OPTIONS"):
            raise ValidationError(
                _("Give the file's whole path, after four slashes: sqlite:////srv/ledger.sqlite3.")
            )
    # An unescaped password can leave its end in the database's name, which pages show.
    elif database.get("ENGINE") not in _DRIVERS or re.match(r"\w+://[^/?#]*[/?#][^=]*@", url):
        advice = _(
            "Give a URL such as postgresql://user:password@host/name, mysql://…, mariadb://… or "
            "sqlite:////path."
        )
        raise ValidationError(f"{advice} {ESCAPING}")
    elif not database["NAME"]:
        raise ValidationError(_("End the URL with the database's name, after a slash."))
    if is_own(database):
        raise ValidationError(
            _("This is Dueline's own database. To query it, give a project that grant instead.")
        )
    return url


def database_of(server: Server) -> Database:
    """Checked at each use, since a file can hold any URL, and a link can come to lead elsewhere."""
    try:
        database = parse(clean_url(server.database_url.strip()))
    except ValidationError as error:
        raise Failure(f"The URL of the server {server.name}: {error.messages[0]}") from None
    require_driver(database)
    return database


def require_driver(database: Database) -> None:
    module, extra = _DRIVERS.get(database["ENGINE"], ("", ""))
    if module and not find_spec(module):
        raise Failure(f"This database needs a driver. Install Dueline with the extra `{extra}`.")


def passwords_in(database: Database) -> list[str]:
    found = (database.get("PASSWORD"), database.get("OPTIONS", {}).get("password"))
    return [str(each) for each in found if each]


def place_of(url: str) -> str:
    """Where the URL leads, without its login, to be shown."""
    if not (database := parse(url)):
        return ""
    if database["ENGINE"] == _SQLITE:
        return str(database["NAME"])
    host, port, name = _address(database)
    return f"{host or 'localhost'}:{port}/{name}"


def is_own(database: Database) -> bool:
    """Whether it is Dueline's own database, as far as its address tells."""
    own = connection.settings_dict
    in_files = ["sqlite" in each.get("ENGINE", "") for each in (database, own)]
    if not any(in_files):
        return _address(database) == _address(own)
    if not all(in_files):
        return False
    with suppress(OSError):
        return Path(database["NAME"]).samefile(own["NAME"])
    return Path(database["NAME"]).resolve() == Path(own["NAME"]).resolve()


def _address(database: Database) -> tuple[str, str, str]:
    """The host is empty for this one, however it is reached."""
    options = database.get("OPTIONS", {})
    host = str(options.get("host") or database.get("HOST") or "").lower()
    port = options.get("port") or database.get("PORT") or _PORTS.get(database.get("ENGINE", ""))
    is_local = host in _THIS_HOST or host.startswith("/")
    name = options.get("dbname") or database.get("NAME", "")
    return "" if is_local else host, str(port or 5432), name
