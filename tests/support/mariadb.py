"""A MariaDB server of the tests' own, on loopback."""

import getpass
import subprocess
from contextlib import closing

import pytest

from tests.support.parts import free_port, is_listening, program, wait_for

#: Outside Latin-1, and with characters that a URL must escape.
PASSWORD, IN_URL = "pä/ss€word", "p%C3%A4%2Fss%E2%82%ACword"


class MariaDB:
    def __init__(self, folder, authority):
        self.port, self._socket = free_port(), folder / "socket"
        options = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"]
        options += ["--innodb-log-file-size=4M", "--innodb-flush-log-at-trx-commit=0"]
        install = program("mariadb-install-db", "mariadb-server-core")
        subprocess.run(
            [install, *options, "--auth-root-authentication-method=normal", "--skip-test-db"],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        options += [f"--port={self.port}", "--bind-address=127.0.0.1", f"--socket={self._socket}"]
        options += [f"--log-error={folder}/log", "--default-time-zone=+02:00"]
        keys = authority.path.parent
        options += [f"--ssl-cert={keys}/server.pem", f"--ssl-key={keys}/server.key"]
        self._process = subprocess.Popen([program("mariadbd", "mariadb-server-core"), *options])
        self.url = f"mariadb://shop:{IN_URL}@127.0.0.1:{self.port}/shop"

    def set_up(self):
        wait_for(lambda: self._socket.exists() and is_listening(self.port))
        self.ask("create database shop character set utf8mb4", database=None)
        self.ask(f"grant all on shop.* to shop@'%' identified by '{PASSWORD}'")

    def ask(self, sql, database="shop"):
        # Imported late, so that the other tests run without the extra.
        import pymysql

        connection = pymysql.connect(
            user="root", unix_socket=str(self._socket), database=database, autocommit=True
        )
        with closing(connection), connection.cursor() as cursor:
            cursor.execute(sql)
            return list(cursor.fetchall())

    def close(self):
        self._process.kill()
        self._process.wait()


@pytest.fixture(scope="session")
def mariadb(tmp_path_factory, authority):
    with closing(MariaDB(tmp_path_factory.mktemp("mariadb"), authority)) as server:
        server.set_up()
        yield server
