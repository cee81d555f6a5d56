from tasks.engine import controls
from tasks.models import Pool
from tests.support.factories import make_task


def test_standby_holds_the_queue_until_it_is_resumed(api, engine):
    make_task("report")
    assert api("POST scheduler/standby")["standby"]
    api("POST tasks/report/run", status=201)
    assert engine.claim() == []

    assert not api("POST scheduler/resume")["standby"]
    assert len(engine.claim()) == 1


def test_the_live_workers_are_listed(api, engine):
    (worker,) = api("GET workers")["items"]

    assert (worker["name"], worker["state"], worker["slots"]) == ("tests", "running", 20)
    assert api("GET scheduler")["workers"] == 1


def test_pools_say_how_much_is_in_use_and_how_many_wait(api):
    Pool.objects.create(name="warehouse", size=3)
    for name in ("first", "second", "third"):
        controls.launch(make_task(name, uses={"warehouse": 2}), "operator")

    assert api("GET pools")["items"] == [
        {"name": "warehouse", "description": "", "size": 3, "in_use": 2, "waiting": 2}
    ]
