"""Testing the connection to a database."""

from contextlib import closing
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured
from django.db import Error
from django.db.utils import ConnectionHandler

from dueline import Failure, Server
from servers import network
from servers.databases.urls import database_of


def check(server: Server) -> str:
    database = database_of(server)
    if "sqlite" in database["ENGINE"]:
        # Connecting would make the file.
        if not Path(database["NAME"]).is_file():
            raise Failure(f"There is no file {database['NAME']}. A maintain would make a new one.")
        # The query reads the file, and so fails on a file that is no database.
        query = "SELECT sqlite_version(), count(*) FROM sqlite_master"
    else:
        waiting = {"connect_timeout": int(network.ANSWER_SECONDS)}
        database["OPTIONS"] = waiting | database.get("OPTIONS", {})
        query = "SELECT version()"
    try:
        connection = ConnectionHandler({"default": database})["default"]
        with closing(connection), connection.cursor() as cursor:
            cursor.execute(query)
            (version, *_), name = cursor.fetchone(), connection.display_name
    except (Error, ImproperlyConfigured, TypeError, ValueError) as error:
        cause = " ".join(str(error.args[-1] if error.args else error).split())
        raise Failure(f"The connection failed: {cause}") from None
    number = version.removeprefix(name).split()[0].partition("-")[0]
    return f"Connected to {name} {number}."
