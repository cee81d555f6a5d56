"""Django's backend for MySQL and MariaDB, on PyMySQL. Django looks for a file of this name."""

from typing import Any

import pymysql

from servers.databases.mysql.connection import Connection

pymysql.install_as_MySQLdb()

from django.db.backends.mysql import base  # noqa: E402


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        return Connection(conn_params)
