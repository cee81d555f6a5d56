"""The threads in which a worker checks the folders of watches and waits."""

import logging
import threading

from django.db import InterfaceError, OperationalError, connection

from tasks.engine.controls import ticks
from tasks.models import Watch, Worker

logger = logging.getLogger(__name__)


class FileChecks:
    """Each check has a thread, so that a slow server delays no other."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._checking: set[ticks.Folder] = set()
        self._lock = threading.Lock()

    def start_due(self) -> None:
        with self._lock:
            if self._worker.state != Worker.State.RUNNING:
                return
            for folder in ticks.claim_due_folders(self._worker, self._checking.copy()):
                self._checking.add(folder)
                threading.Thread(target=self._check, args=[folder], daemon=True).start()

    def _check(self, folder: ticks.Folder) -> None:
        name = folder.task.name if isinstance(folder, Watch) else "an awaited file"
        try:
            try:
                ticks.check_folder(folder)
            finally:
                self._checking.remove(folder)
            # Start the next due check now, instead of at the next second's upkeep.
            self.start_due()
        except (OperationalError, InterfaceError) as error:
            logger.warning("The check for %s waits for the database: %s", name, error)
        except Exception:
            logger.exception("The check for %s could not be stored.", name)
        finally:
            connection.close()
