"""Runs the migrations, while workers and web processes of the old version may be using the tables.

On PostgreSQL a migration locks one table after another, and so does their work, in another order.
"""

import logging
from contextlib import ExitStack
from typing import Any

from django.core.management import call_command
from django.core.management.commands import migrate
from django.db import OperationalError

from tasks.db import lock

logger = logging.getLogger(__name__)


def run() -> None:
    """What takes no engine's lock, such as a page, can still deadlock with a migration."""
    while True:
        command = _InTurns()
        try:
            call_command(command, verbosity=0, interactive=False, skip_checks=True)
        except OperationalError as error:
            if not lock.is_deadlock(error):
                raise
            logger.info("A migration gave way to other work, and begins again.")
        else:
            return
        finally:
            command.held.close()


class _InTurns(migrate.Command):
    """Django's own command, with the engine's lock around each migration's transaction."""

    def __init__(self) -> None:
        super().__init__()
        self.held = ExitStack()

    def migration_progress_callback(
        self, action: str, migration: Any = None, fake: bool = False
    ) -> None:
        # A migration that is not atomic goes in batches, and lets the workers in between them.
        if action == "apply_start" and migration.atomic:
            self.held.enter_context(lock.held_across_transactions())
        elif action == "apply_success":
            self.held.close()
