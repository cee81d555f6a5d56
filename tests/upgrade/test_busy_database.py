"""Migrating on PostgreSQL while the released version's processes use the same tables."""

import gzip
import tarfile

import psycopg
import pytest

from tasks.db.lock import ADVISORY_LOCK
from tests.support.parts import wait_for
from tests.support.site import Site
from tests.upgrade.release import RECORDS

pytestmark = [pytest.mark.real_clock, pytest.mark.thorough]

_AWAITED_LOCKS = """
    SELECT locktype FROM pg_locks
    WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))
"""


@pytest.fixture
def old_site(postgresql, tmp_path):
    name = postgresql.create_database()
    with Site(tmp_path, postgresql.url(name)) as site:
        with tarfile.open(RECORDS / "postgresql-home.tar.gz") as archive:
            archive.extractall(site.folder, filter="data")
        with connect(site) as database:
            database.execute(gzip.decompress((RECORDS / "postgresql.sql.gz").read_bytes()))
            # PostgreSQL looks for a deadlock once, this long after a wait has begun.
            database.execute(f"ALTER DATABASE {name} SET deadlock_timeout = '2s'")
        yield site


def connect(site):
    return psycopg.connect(site.environment["DUELINE_DATABASE_URL"])


def awaited_locks(database):
    return [kind for (kind,) in database.execute(_AWAITED_LOCKS)]


def test_it_takes_turns_with_the_engine_and_goes_on_after_a_deadlock_with_a_reader(old_site):
    with connect(old_site) as worker, connect(old_site) as page:
        worker.execute("SELECT pg_advisory_xact_lock(%s)", [ADVISORY_LOCK])
        worker.execute("SELECT FROM tasks_worker")
        page.execute("SET deadlock_timeout = '1min'")
        page.execute("SELECT FROM tasks_parameter")
        migration = old_site.start("migrate")

        assert wait_for(lambda: awaited_locks(worker)) == ["advisory"]
        worker.commit()

        wait_for(lambda: awaited_locks(page))
        # The migration that waits for the parameters has changed this table already.
        page.execute("SELECT FROM tasks_execution")

    assert migration.wait(200) == 0, migration.output
    assert "begins again" in migration.output
    old_site.command("migrate", "--check")
