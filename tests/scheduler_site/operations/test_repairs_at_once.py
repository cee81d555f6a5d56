"""Several people repair the same night at the same moment, beside a real worker."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from dueline import Client
from tests.support.parts import wait_for

PEOPLE = 4


def test_each_repair_has_one_effect(site):
    ran, go = site.folder / "ran", site.folder / "go"
    # Nothing ends before all have been answered, so that each request meets a live result.
    held = f"until [ -e {go} ]; do sleep 0.05; done; echo %s >> {ran}"
    site.apply(
        {"name": "extract", "command": f"test -e {ran} && {{ {held % 'extract'}; }}"},
        {"name": "load", "command": held % "load"},
        {"name": "night", "group": {"mode": "sequential", "members": ["extract", "load"]}},
        {
            "name": "mail",
            "command": held % "mail",
            "waits_for": ["night"],
            "start_when_ready": True,
        },
    )
    address, token = site.serve("--api-only"), site.call("token", "admin").stdout
    with Client(address, token=token, timeout=120) as client:
        night = client.run("night").wait(120)
        failed = client.children(night.id)[0]

        def by_all(action):
            barrier = Barrier(PEOPLE)

            def ask(_person):
                with Client(address, token=token, timeout=120) as own:
                    barrier.wait()
                    return action(own)

            go.unlink(missing_ok=True)
            with ThreadPoolExecutor(PEOPLE) as pool:
                receipts = list(pool.map(ask, range(PEOPLE)))
            assert sum(not receipt.repeated for receipt in receipts) == 1
            go.touch()
            wait_for(lambda: all(row["finished_at"] for row in site.history()))
            return Counter(ran.read_text().split())

        assert by_all(lambda own: own.set_ok(failed.id, "By hand.")) == {"load": 1, "mail": 1}
        assert by_all(lambda own: own.resume_from(night.id, "load")) == {"load": 2, "mail": 1}
        by_all(lambda own: own.rerun("extract", night.business_date, downstream=True))
    assert ran.read_text().split()[3:] == ["extract", "load", "mail"]
