"""Makes the home folder, its keys and its database ready for a command."""

import fcntl
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from cryptography.fernet import Fernet
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management.utils import get_random_secret_key
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from scheduler_site.installation import postgresql_checks
from scheduler_site.settings.environment import setting
from tasks.db.lock import held_across_transactions, is_postgresql
from tasks.models import SystemSettings

_MIGRATION_LOCK = 0x4D696772617465


def prepare(upgrade: bool = False) -> None:
    """Make what is missing. An older database is upgraded only on request, after a backup."""
    with _setup_lock():
        is_new = not _is_seeded()
        if is_postgresql():
            postgresql_checks.check_encoding(is_new)
        if is_new and not settings.DUELINE_ENCRYPTION_KEYS:
            _create_key(settings.DUELINE_KEY_FILE, Fernet.generate_key().decode())
        if not setting("DUELINE_SECRET_KEY"):
            key_file = settings.DUELINE_SECRET_KEY_FILE
            settings.SECRET_KEY = _create_key(key_file, get_random_secret_key())
        if is_new:
            _migrate()
        elif _has_pending_migrations():
            if not upgrade:
                raise ImproperlyConfigured(
                    "The database is from an older Dueline. Run `dueline migrate` to upgrade it."
                )
            if not is_postgresql():
                name = f"before-upgrade-{timezone.now():%Y%m%d-%H%M%S}.sqlite3"
                copy_database(backups_folder() / name)
            _migrate()
    # Reading `key_check` decrypts it, which raises if the key is missing or is not this database's.
    SystemSettings.objects.values_list("key_check").get()


def backups_folder() -> Path:
    folder: Path = settings.DUELINE_HOME / "backups"
    folder.mkdir(exist_ok=True)
    return folder


def copy_database(target: Path) -> None:
    """A consistent copy of the SQLite database, while others write to it."""
    connection.ensure_connection()
    with closing(sqlite3.connect(target)) as copy:
        connection.connection.backup(copy)
        # Without WAL the copy is a single file, which opens even in a read-only folder.
        copy.execute("PRAGMA journal_mode=DELETE")


@contextmanager
def _setup_lock() -> Iterator[None]:
    """Hold the setup lock, so that commands on any host never make keys or tables together."""
    home = settings.DUELINE_HOME
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home / "maintains").mkdir(exist_ok=True)
        lock = (home / "setup.lock").open("w")
    except OSError as error:
        raise ImproperlyConfigured(
            f"Cannot write to the home folder {home}: {error.strerror}. Set DUELINE_HOME."
        ) from None
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not is_postgresql():
            _create_private(Path(connection.settings_dict["NAME"]), "")
        with held_across_transactions(_MIGRATION_LOCK):
            yield


def _create_private(path: Path, text: str) -> None:
    if not path.exists():
        path.touch(mode=0o600)
        path.write_text(text)


def _create_key(path: Path, key: str) -> str:
    _create_private(path, key + "\n")
    return path.read_text().strip()


def _is_seeded() -> bool:
    tables = connection.introspection.table_names()
    return SystemSettings._meta.db_table in tables and SystemSettings.objects.exists()


def _has_pending_migrations() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def _migrate() -> None:
    if is_postgresql():
        postgresql_checks.check_right_to_make_tables()
    # Imported here, since Django's migrate command is slow to load and few commands need it.
    from scheduler_site.installation import migrating

    migrating.run()
