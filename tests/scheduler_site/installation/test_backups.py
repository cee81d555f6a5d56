import sqlite3
from contextlib import closing

import pytest
import time_machine
from cryptography.fernet import Fernet

from scheduler_site import operations
from scheduler_site.installation import backups
from tasks.errors import Refused
from tasks.models import Approval
from tests.support.homes import SECRETS, python, secrets_of
from tests.support.parts import ON_POSTGRESQL
from tests.support.site import Site

sqlite_only = pytest.mark.skipif(ON_POSTGRESQL, reason="backups are of SQLite")


def test_a_backup_made_during_a_write_restores_the_whole_home(sqlite_site, tmp_path):
    backup = tmp_path / "odd name?#.backup"
    with closing(sqlite3.connect(sqlite_site.home / "dueline.sqlite3")) as writer:
        writer.execute("UPDATE tasks_task SET description = 'only in the log'")
        writer.commit()
        writer.execute("UPDATE tasks_task SET description = 'never committed'")
        sqlite_site.command("backup", backup)
    assert backup.stat().st_mode & 0o777 == 0o600

    restored = Site(tmp_path / "elsewhere")
    restored.command("restore", backup, "--standby")
    assert secrets_of(restored) == SECRETS
    code = "print(Task.objects.get().description, SystemSettings.load().standby)"
    assert python(restored, code) == "only in the log True"
    for name in ["secret.key", "encryption.key", "dueline.env", "maintains/ledger/rates.py"]:
        assert (restored.home / name).read_bytes() == (sqlite_site.home / name).read_bytes()
        assert (restored.home / name).stat().st_mode & 0o777 == 0o600
    assert "not empty" in restored.command("restore", backup, exit_code=1).stderr


@pytest.fixture
def backup(transactional_db, tmp_path):
    backups.back_up(tmp_path / "backup")
    return tmp_path / "backup"


@pytest.fixture
def empty_home(backup, settings, tmp_path, monkeypatch):
    folder = settings.DUELINE_HOME = tmp_path / "empty"
    settings.DUELINE_KEY_FILE = folder / "encryption.key"
    monkeypatch.setitem(backups.connection.settings_dict, "NAME", folder / "dueline.sqlite3")
    return folder


@sqlite_only
def test_what_was_approved_before_the_backup_asks_again(transactional_db, bank, request):
    launched = operations.launch(bank.clerk, bank.pay)
    operations.approve(bank.signer, launched)
    backup, home = map(request.getfixturevalue, ["backup", "empty_home"])
    backups.restore(backup)
    with closing(sqlite3.connect(home / "dueline.sqlite3")) as database:
        (fingerprint,) = database.execute("SELECT fingerprint FROM tasks_approval").fetchone()

    Approval.objects.update(fingerprint=fingerprint)
    assert bank.paid() == []
    operations.approve(bank.signer, launched)
    assert bank.paid() == ["100"]


@sqlite_only
def test_a_backup_replaces_an_earlier_one_and_nothing_else(backup, settings, tmp_path):
    earlier = backup.stat().st_ino
    backups.back_up(backup)
    assert backup.stat().st_ino != earlier
    (tmp_path / "notes").write_text("mine")
    for target in [tmp_path / "notes", tmp_path, settings.DUELINE_HOME / "dueline.sqlite3"]:
        with pytest.raises(Refused, match="is no backup"):
            backups.back_up(target)
    with pytest.raises(Refused, match="No such file"):
        backups.back_up(tmp_path / "missing/backup")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["backup", "notes"]
    assert (tmp_path / "notes").read_text() == "mine"


@sqlite_only
@pytest.mark.parametrize("spoil", [lambda _: b"", lambda _: b"text", lambda whole: whole[:50_000]])
def test_a_damaged_backup_restores_nothing(backup, empty_home, spoil):
    backup.write_bytes(spoil(backup.read_bytes()))
    with pytest.raises(Refused, match="damaged"):
        backups.restore(backup)
    assert not empty_home.exists()


@sqlite_only
def test_a_backup_cannot_put_a_file_outside_the_home(backup, empty_home, tmp_path):
    with closing(sqlite3.connect(backup)) as archive, archive:
        archive.execute("INSERT INTO sqlar (name, data) VALUES ('../outside', x'00')")
    with pytest.raises(Refused, match="outside"):
        backups.restore(backup)
    assert list(tmp_path.iterdir()) == [backup]


@sqlite_only
@pytest.mark.parametrize("keys", [[], [Fernet.generate_key().decode()]], ids=["none", "another"])
def test_a_key_that_was_in_the_environment_must_be_there_again(backup, empty_home, settings, keys):
    right, settings.DUELINE_ENCRYPTION_KEYS = settings.DUELINE_ENCRYPTION_KEYS, keys
    with pytest.raises(Refused, match="Set DUELINE_ENCRYPTION_KEY"):
        backups.restore(backup)
    assert not empty_home.exists()
    settings.DUELINE_ENCRYPTION_KEYS = right
    backups.restore(backup)
    assert (empty_home / "dueline.sqlite3").exists()


@sqlite_only
def test_seven_daily_backups_are_kept_beside_any_others(transactional_db, settings, tmp_path):
    settings.DUELINE_HOME = tmp_path
    (tmp_path / "backups").mkdir()
    (tmp_path / "backups/before-upgrade.sqlite3").touch()
    (tmp_path / "backups/.daily-2027-03-01.sqlite3.half").touch()
    for day in [1, 2, 3, 4, 5, 6, 7, 8, 9, 9]:
        with time_machine.travel(f"2027-03-0{day} 12:00Z"):
            backups.daily_backup()
    assert sorted(path.stem for path in (tmp_path / "backups").iterdir()) == [
        "before-upgrade",
        *(f"daily-2027-03-0{day}" for day in range(3, 10)),
    ]


@pytest.mark.skipif(not ON_POSTGRESQL, reason="about PostgreSQL")
def test_postgresql_is_left_to_its_own_tools(db, tmp_path):
    assert backups.daily_backup() is None
    with pytest.raises(Refused, match="pg_dump"):
        backups.back_up(tmp_path / "backup")
