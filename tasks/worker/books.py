"""What a slot reads and writes in the database for work that is to outlive its worker."""

from dataclasses import replace

from django.db import Error

from dueline import Server
from servers import models
from servers.borrowing import borrowed_connection
from servers.outages import is_outage
from tasks.db.lock import drop_connection
from tasks.engine.controls import adoption
from tasks.models import Worker
from tasks.runtime.spec import ClaimedAttempt, ServerSpec
from tasks.worker.released import ReleasedWorkers

#: That version would call the work lost, free its locks and repeat it, while it was still running.
_BESIDE_RELEASED = "A worker of version 0.1.0 is alive, so this attempt ends if its worker does."


class WorkerBooks:
    """A `tasks.runtime.places.Books`."""

    def __init__(self, worker: Worker, released: ReleasedWorkers) -> None:
        self._worker, self._released = worker, released

    @property
    def obstacle(self) -> str:
        return _BESIDE_RELEASED if self._released.is_any_alive else ""

    def note_start(
        self, attempt: ClaimedAttempt, place: str | None, memo: str, remark: str
    ) -> bool | None:
        try:
            with borrowed_connection():
                return adoption.note_start(attempt, self._worker.pk, place, memo, remark)
        except Error as error:
            if not is_outage(error):
                raise
            drop_connection()
            return None

    def current_server(self, began_with: ServerSpec) -> Server:
        """A server that has been given another address is no longer where the work is."""
        before = began_with.connection
        assert before
        try:
            with borrowed_connection():
                row = models.Server.objects.filter(pk=began_with.id).first()
                if row and _address(row) == _address(before):
                    return replace(row.as_data(), sudo_user=before.sudo_user)
        except Error:
            return before
        return before


def _address(server: models.Server | Server) -> tuple[object, ...]:
    return server.host, server.port, server.user, server.via_id
