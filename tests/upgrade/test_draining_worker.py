"""The manual's upgrade: migrate under the released worker, start a new one, and drain the old."""

from collections import Counter
from datetime import datetime, timedelta

import pytest

from tests.support.homes import python
from tests.support.hosts import is_alive, pids_in
from tests.support.parts import ON_POSTGRESQL, wait_for
from tests.support.site import DUELINE, Site

pytestmark = [pytest.mark.database, pytest.mark.real_clock, pytest.mark.thorough]

_UNRECORDED = """
print(Execution.objects.filter(business_date=None).count())
print(Execution.objects.exclude(pk__in=Standing.objects.values("execution_id")).count())
"""


def definitions(folder, mail_server):
    note = f'echo "$DUELINE_TASK $DUELINE_DUE_AT" >> {folder}/ran'
    ticking = {"schedules": [{"cron": "* * * * * *"}], "overlap": "allow", "retries": 2}
    return {
        "servers": [{"name": "mail"} | mail_server.definition],
        "tasks": [
            {"name": "tick", "command": note, "keep": 1000, "dependencies": ["tock"]} | ticking,
            {"name": "tock", "command": note},
            {"name": "pruned", "command": note, "keep": 1, "log": "failures"} | ticking,
            {
                "name": "long",
                "command": f"{note}; until [ -e {folder}/go ]; do sleep 0.1; done; echo done",
                "retries": 2,
                "retry_delay": "1s",
                "dependencies": [{"task": "after", "blocking": True}],
                "reports": [
                    {"type": "email", "when": ["ok"], "server": "mail", "to": ["ops@example.com"]}
                ],
            },
            {"name": "after", "command": note},
        ],
    }


def ticks_by(site, worker):
    return sum(row["worker"] == worker and row["status"] == "ok" for row in site.history("tick"))


def test_the_released_worker_drains_on_the_migrated_database_and_nothing_runs_twice(
    released_program, request, tmp_path, mail_server
):
    server = ON_POSTGRESQL and request.getfixturevalue("postgresql")
    url = server and server.url(server.create_database())
    with Site(tmp_path, url, program=released_program) as site:
        site.apply(**definitions(tmp_path, mail_server))
        old = site.worker("--name", "old")
        long = site.run("long")
        wait_for(lambda: (tmp_path / "ran").exists() and "long" in (tmp_path / "ran").read_text())

        site.program = DUELINE
        site.command("migrate")
        # Until a new worker is up, the old one plans, runs and stores alone.
        so_far = ticks_by(site, "old")
        wait_for(lambda: ticks_by(site, "old") >= so_far + 3)
        assert site.ended(site.run("tock"))["worker"] == "old"
        new = site.worker("--name", "new")
        old.terminate()
        old.wait_for("Waiting for")
        (tmp_path / "go").touch()
        assert old.wait(60) == 0
        ended = site.ended(long)
        wait_for(lambda: ticks_by(site, "new") >= 3 and mail_server.mails)
        site.command("deactivate", "tick", "pruned")
        wait_for(lambda: all(row["finished_at"] for row in site.history()))
        wait_for(lambda: python(site, _UNRECORDED).split() == ["0", "0"])
        new.end()
        history = site.history()

    assert (ended["status"], ended["worker"], ended["attempt"]) == ("ok", "old", 1)
    assert [mail["subject"] for mail in mail_server.mails] == ["long: OK"]
    runs = Counter((tmp_path / "ran").read_text().splitlines())
    # The launch of `tock` by hand may share its second with a step's.
    assert [line for line, count in runs.items() if count > 1 + line.startswith("tock")] == []
    ran = Counter(line.split()[0] for line in runs.elements())
    assert (ran["long"], ran["after"], ran["tock"]) == (1, 1, ran["tick"] + 1)
    # The seconds before the first worker was up may share one record.
    ticks = sorted(
        datetime.fromisoformat(row["due_at"]) + timedelta(seconds=later)
        for row in history
        if row["task"] == "tick"
        for later in range(row["skip_count"] or 1)
    )
    assert ticks == [ticks[0] + timedelta(seconds=count) for count in range(len(ticks))]
    assert {row["status"] for row in history} <= {"ok", "skipped"}
    assert "Traceback" not in old.output + new.output


def test_beside_a_released_worker_nothing_runs_on_that_it_would_call_lost(
    released_program, tmp_path
):
    with Site(tmp_path, program=released_program) as site:
        pids = tmp_path / "pids"
        site.apply({"name": "long", "command": f"echo $$ > {pids}; sleep 300", "workers": ["new"]})
        site.worker("--name", "old")
        site.program = DUELINE
        site.command("migrate")
        new = site.worker("--name", "new")
        long = site.run("long")
        (pid,) = wait_for(lambda: pids_in(pids))
        new.kill()
        assert site.ended(long)["status"] == "lost"
        wait_for(lambda: not is_alive(pid))
