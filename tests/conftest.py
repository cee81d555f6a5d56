import gc
import os
from pathlib import Path
from unittest import mock

import pytest
import time_machine
from django.conf import settings
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings
from hypothesis.internal.conjecture import providers

pytest.register_assert_rewrite("tests.support")

from tests.support.parts import FIRST_MOMENT, ON_POSTGRESQL, keep_clear_of  # noqa: E402

#: Fixtures that run Dueline in other processes, which read the machine's clock.
SHARE_THE_REAL_CLOCK = {"new_site", "sqlite_site"}
#: Folders and files whose tests `scripts/test` leaves to `.ci/run`.
THOROUGH = (
    "tests/drill/",
    "tests/scheduler_site/access/test_odd_requests.py",
    "tests/tasks/test_plugins.py",
    "tests/test_install.py",
)

# Every fixture in tests/support is at hand in every test.
pytest_plugins = [
    f"tests.support.{path.stem}"
    for path in sorted(Path(__file__).with_name("support").glob("[a-z]*.py"))
    if path.stem != "parts"
]

hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
hypothesis_settings.load_profile("seeded")
# Hypothesis also draws the literals of whichever of our modules are loaded. A seed would then give
# other examples after any edit, and on each test process. It has no setting to turn that off.
mock.patch.object(providers, "_get_local_constants", providers.Constants).start()


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request):
    """Each test process has a home, and so a database, of its own."""
    if ON_POSTGRESQL:
        server = request.getfixturevalue("postgresql")
        settings.DATABASES["default"]["PORT"] = server.port
        os.environ["DUELINE_DATABASE_URL"] = server.url("test_postgres")


@pytest.fixture(autouse=True)
def may_idle_in_a_transaction(monkeypatch):
    """The engine's limit on idling would hold for the whole of a test's own transaction."""
    monkeypatch.setattr("tasks.db.lock._LIMIT_IDLING", "SELECT 1")


@pytest.fixture(autouse=True)
def same_date_in_every_run(request):
    """No test depends on the day on which it is run, unless it shares it with other processes."""
    if SHARE_THE_REAL_CLOCK & {*request.fixturenames} or request.node.get_closest_marker(
        "real_clock"
    ):
        # What a test launches on either side of midnight would get two business dates.
        keep_clear_of(hour=0, minutes=5 if request.node.get_closest_marker("thorough") else 2)
        yield
        return
    with time_machine.travel(FIRST_MOMENT):
        yield


@pytest.fixture(autouse=True)
def no_maintains_left_behind():
    """Tests share their process's home, into which some write maintains."""
    folder = settings.DUELINE_HOME / "maintains"
    yield
    for file in folder.glob("*.py"):
        file.unlink()


def pytest_xdist_auto_num_workers():
    """More than the processors, since a test of real processes mostly waits."""
    return min(os.cpu_count() * 3 // 2, 12)


def pytest_collection_finish():
    # What is imported by now stays, so the collector need not walk it again and again.
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`-m database` picks the tests that are run a second time, on PostgreSQL."""
    for item in items:
        if item.nodeid.startswith(THOROUGH):
            item.add_marker(pytest.mark.thorough)
        fixtures = set(item.fixturenames)
        uses_one = fixtures & {"db", "transactional_db", "new_site"}
        if (uses_one or item.get_closest_marker("django_db")) and "page" not in fixtures:
            item.add_marker(pytest.mark.database)
