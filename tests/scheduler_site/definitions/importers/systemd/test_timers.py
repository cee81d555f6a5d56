import pytest

from scheduler_site.definitions.importers.frame.imported import Fate
from tests.scheduler_site.definitions.importers.systemd.units import import_job, notes_of, task_of


def test_a_persistent_timer_makes_up_its_latest_run():
    job = import_job("OnCalendar=Mon..Fri 6:30\nOnCalendar=Sat 9,12:0/15\nPersistent=true")
    assert job.fate is Fate.WHOLE
    assert task_of(job) == {
        "name": "job",
        "active": False,
        "schedules": [{"cron": "30 6 * * MON-FRI"}, {"cron": "*/15 9,12 * * SAT"}],
        "missed": "latest",
        "directory": "/",
        "command": "/bin/true",
        "timeout": "none",
    }


@pytest.mark.parametrize(
    ("timer", "schedules", "said"),
    [
        ("OnBootSec=5min\nOnUnitActiveSec=1d", [{"every": "24h"}], "a boot starts none"),
        ("OnActiveSec=1\nOnUnitInactiveSec=1h 30min", [{"delay": "1h30m"}], "when you activate"),
        ("OnUnitActiveSec=1M", [{"every": "730h30m"}], "started the service once"),
        ("OnUnitActiveSec=1500ms", [{"every": "2s"}], "rounded up"),
        ("OnUnitActiveSec=often", None, "no time span"),
        ("OnBootSec=5min", None, "Leave that run to systemd"),
        ("OnCalendar=daily\nOnBootSec=", None, "names no time"),
        ("OnCalender=daily", None, "Check its spelling"),
        ("OnCalendar=daily\nOnUnitActiveSec=2h", [{"cron": "0 0 * * *"}, {"every": "2h"}], "less"),
        ("OnCalendar=daily\nRandomizedDelaySec=1h", [{"cron": "0 0 * * *"}], "no random delay"),
        (
            "OnCalendar=5:00 Asia/Tokyo\nOnCalendar=6:00 UTC",
            [{"cron": "0 5 * * *"}],
            "one time zone",
        ),
    ],
)
def test_the_description_says_how_the_times_differ(timer, schedules, said):
    job = import_job(timer)
    assert task_of(job).get("schedules") == schedules
    assert said in task_of(job)["description"]
    assert said in notes_of(job)
