"""A connection to MySQL or MariaDB whose work ends when its process is told to end."""

from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any

import pymysql

CONNECT_SECONDS = 30
#: A process has five seconds from TERM to KILL.
_ABORT_SECONDS = 3

if TYPE_CHECKING:
    _Connection = pymysql.Connection[Any]
else:
    _Connection = pymysql.Connection


class Connection(_Connection):
    def __init__(self, parameters: dict[str, Any]) -> None:
        self._parameters = parameters
        seconds = parameters.get("connect_timeout", CONNECT_SECONDS)
        own = {
            # PyMySQL would send a text as Latin-1, where the server's own clients send UTF-8.
            "password": str(parameters.get("password", "")).encode(),
            # Its limit on connecting leaves out the server's greeting and the login.
            "connect_timeout": seconds,
            "read_timeout": seconds,
        }
        if parameters.get("ssl_ca"):
            # By itself it would encrypt, and accept any certificate.
            own |= {"ssl_verify_cert": True, "ssl_verify_identity": True}
        try:
            super().__init__(**parameters | own)
        except (TypeError, ValueError, AttributeError, OSError) as error:
            raise pymysql.InterfaceError(f"an option of the URL is wrong: {error}") from None
        self._read_timeout = parameters.get("read_timeout")

    def query(self, sql: Any, unbuffered: bool = False) -> int:
        try:
            return super().query(sql, unbuffered)
        except SystemExit:
            self.abort()
            raise

    def abort(self) -> None:
        """End the session, which rolls it back. Merely closing would leave its query running."""
        with suppress(pymysql.Error):
            other = Connection(self._parameters | {"connect_timeout": _ABORT_SECONDS})
            with closing(other):
                other.query(f"KILL {self.thread_id():d}")  # type: ignore[no-untyped-call]
