"""Many tasks due at once. The job notes its own start, so lag is taken outside the scheduler."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from tests.support.parts import wait_for
from tests.support.site import Site

SLOTS = 10


def job(journal):
    return f"date +%s.%N >> {journal}"


def last_start(journal, count, due):
    starts = [float(line) for line in journal.read_text().split()]
    assert len(starts) == count, f"{len(starts)} of {count} started"
    return max(starts) - due


def thread_pool(folder, count):
    """The floor: no database, and no output."""
    journal, due = folder / "journal", time.time()
    with ThreadPoolExecutor(SLOTS) as pool:
        for _ in range(count):
            pool.submit(subprocess.run, job(journal), shell=True, check=True)
    return last_start(journal, count, due)


def dueline(folder, count, database_url=None):
    journal = folder / "journal"
    journal.touch()
    with Site(folder, database_url, echo=False) as site:
        site.worker("--slots", SLOTS)
        due = int(time.time()) + 5 + count // 250
        rule = {"at": datetime.fromtimestamp(due, UTC).isoformat()}
        site.apply(
            *({"name": f"t{n}", "command": job(journal), "schedules": [rule]} for n in range(count))
        )
        assert time.time() < due, "the tasks were not stored in time"
        time.sleep(due - time.time())
        wait_for(lambda: journal.read_bytes().count(b"\n") >= count, 600)
        wait_for(lambda: sum(row["status"] == "ok" for row in site.history()) == count)
    return last_start(journal, count, due)
