"""Backs up a SQLite home to one file, and restores it.

A backup is a copy of the database with one more table, which holds the home's other files in
SQLite's own archive format. So `sqlite3` can both query and unpack it.
"""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.db import connection
from django.utils import timezone

from scheduler_site.installation import home
from scheduler_site.installation.private_files import keys_lock, replacing
from tasks.db.lock import is_postgresql
from tasks.errors import Refused
from tasks.models import Approval, Attempt, SystemSettings

DAILY_BACKUPS_KEPT = 7

_SETTINGS_FILE = "dueline.env"
_SYSTEM_TABLE = SystemSettings._meta.db_table


def back_up(target: Path) -> None:
    """Back up while others go on writing. An existing `target` is replaced only if a backup."""
    if is_postgresql():
        raise Refused(
            "This home uses PostgreSQL. Back it up with pg_dump, and keep a copy of the "
            f"encryption key and of {settings.DUELINE_HOME / 'maintains'}."
        )
    try:
        if target.exists() and not _may_replace(target):
            raise Refused(f"{target} exists and is no backup. Choose another file name.")
        with keys_lock(), replacing(target.resolve()) as temporary:
            home.copy_database(temporary)
            _add_home_files(temporary)
    except (OSError, sqlite3.Error) as error:
        raise Refused(f"Cannot back up to {target}: {error}") from None


def daily_backup() -> Path | None:
    """Make today's backup in the home's `backups` folder. Does nothing on PostgreSQL."""
    if is_postgresql():
        return None
    target = home.backups_folder() / f"daily-{timezone.localdate()}.sqlite3"
    # Remove the temporary files that a killed worker left half written.
    with keys_lock():
        for temporary in target.parent.glob(".daily-*"):
            temporary.unlink()
    back_up(target)
    earlier = sorted(set(target.parent.glob("daily-*.sqlite3")) - {target}, reverse=True)
    for old in earlier[DAILY_BACKUPS_KEPT - 1 :]:
        old.unlink()
    return target


def restore(source: Path, standby: bool = False) -> None:
    """Fill a home that has no database. Everything is checked before anything is written."""
    if is_postgresql():
        raise Refused("A backup is restored to SQLite. Unset DUELINE_DATABASE_URL first.")
    database = Path(connection.settings_dict["NAME"])
    files, key_check = _read(source)
    try:
        if (settings.DUELINE_HOME / _SETTINGS_FILE).exists():
            files.pop(_SETTINGS_FILE, None)
        _check_home_is_empty(database, files)
        _check_key(files, key_check)
        settings.DUELINE_HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, content in files.items():
            path = settings.DUELINE_HOME / name
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as temporary:
                temporary.write_bytes(content)
        # The database is written last, so that an interrupted restore can simply be run again.
        with replacing(database) as temporary:
            shutil.copyfile(source, temporary)
            with closing(sqlite3.connect(temporary)) as copy, copy:
                copy.execute("DROP TABLE IF EXISTS sqlar")
                _void_approvals(copy)
                _give_up_running_work(copy)
                if standby:
                    copy.execute(f"UPDATE {_SYSTEM_TABLE} SET standby = TRUE")
    except (OSError, sqlite3.Error) as error:
        raise Refused(f"Cannot restore to {settings.DUELINE_HOME}: {error}") from None


def _void_approvals(database: sqlite3.Connection) -> None:
    """The old home may have used them since the backup, so what has not started must ask again."""
    if (table := Approval._meta.db_table) in _tables(database):
        database.execute(f"UPDATE {table} SET fingerprint = ''")


def _give_up_running_work(database: sqlite3.Connection) -> None:
    """The old home may have run it since the backup, or still follow it.

    Without its handle, the restored home can neither adopt the work, end it, nor queue it again.
    """
    table = Attempt._meta.db_table
    columns = {name for _, name, *_ in database.execute(f"PRAGMA table_info({table})")}
    for column in columns & {"handle", "place", "memo"}:
        database.execute(f"UPDATE {table} SET {column} = NULL WHERE finished_at IS NULL")


def _home_files() -> Iterator[Path]:
    folder = settings.DUELINE_HOME
    paths = [settings.DUELINE_KEY_FILE, settings.DUELINE_SECRET_KEY_FILE, folder / _SETTINGS_FILE]
    for path in [*paths, *sorted((folder / "maintains").rglob("*"))]:
        if path.is_file() and "__pycache__" not in path.parts:
            yield path


def _add_home_files(backup: Path) -> None:
    with closing(sqlite3.connect(backup)) as archive, archive:
        archive.execute("DROP TABLE IF EXISTS sqlar")
        archive.execute(
            "CREATE TABLE sqlar (name TEXT PRIMARY KEY, mode INT, mtime INT, sz INT, data BLOB)"
        )
        for path in _home_files():
            name, content = str(path.relative_to(settings.DUELINE_HOME)), path.read_bytes()
            row = (name, 0o100600, int(path.stat().st_mtime), len(content), content)
            archive.execute("INSERT INTO sqlar VALUES (?, ?, ?, ?, ?)", row)


def _open(backup: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{backup.resolve().as_uri()}?mode=ro", uri=True))


def _tables(database: sqlite3.Connection) -> set[str]:
    return {name for (name,) in database.execute("SELECT name FROM sqlite_master")}


def _may_replace(path: Path) -> bool:
    if not path.is_file() or path.samefile(connection.settings_dict["NAME"]):
        return False
    try:
        with _open(path) as database:
            return not path.stat().st_size or {"sqlar", _SYSTEM_TABLE} <= _tables(database)
    except sqlite3.DatabaseError:
        return False


def _read(backup: Path) -> tuple[dict[str, bytes], str]:
    """The backup's home files by name, and its `key_check`, which the key must decrypt."""
    if not backup.is_file():
        raise Refused(f"There is no file {backup}.")
    unusable = f"{backup} is no Dueline backup, or it is damaged"
    if Path(f"{backup}-wal").exists():
        raise Refused(f"{backup} is a database in use. Make a backup of it with `dueline backup`.")
    try:
        with _open(backup) as database:
            (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
            key_check = database.execute(f"SELECT key_check FROM {_SYSTEM_TABLE}").fetchone()
            # The copy that is made before an upgrade is the database alone.
            has_files = "sqlar" in _tables(database)
            files = dict(database.execute("SELECT name, data FROM sqlar")) if has_files else {}
    except sqlite3.Error as error:
        raise Refused(f"{unusable}: {error}.") from None
    if verdict != "ok" or key_check is None:
        raise Refused(f"{unusable}.")
    for name, content in files.items():
        if Path(name).is_absolute() or ".." in Path(name).parts or not isinstance(content, bytes):
            raise Refused(f"{unusable}: it holds {name!r}.")
    return files, key_check[0]


def _check_home_is_empty(database: Path, files: dict[str, bytes]) -> None:
    folder = settings.DUELINE_HOME
    in_the_way = [path for path in folder.glob(f"{database.name}*") if path.stat().st_size]
    in_the_way += [
        folder / name
        for name, content in files.items()
        if (folder / name).exists() and (folder / name).read_bytes() != content
    ]
    if in_the_way:
        raise Refused(
            f"The home is not empty: {in_the_way[0]} is in the way. "
            "Set DUELINE_HOME to a new folder."
        )


def _check_key(files: dict[str, bytes], key_check: str) -> None:
    if b"DUELINE_ENCRYPTION_KEY" in files.get(_SETTINGS_FILE, b""):
        return
    key_file = settings.DUELINE_KEY_FILE
    stored = key_file.read_bytes() if key_file.exists() else files.get(key_file.name, b"")
    try:
        keys = settings.DUELINE_ENCRYPTION_KEYS or stored.split()
        MultiFernet([Fernet(key) for key in keys]).decrypt(key_check)
    except (InvalidToken, ValueError):
        raise Refused(
            "The key of this backup's secrets is missing. "
            "Set DUELINE_ENCRYPTION_KEY to the key that was in use when it was made."
        ) from None
