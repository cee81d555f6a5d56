from tasks.models import Execution, Project, Role
from tests.support.api import Caller, make_member
from tests.support.factories import make_task


def run(api, task):
    return f"executions/{api(f'POST tasks/{task}/run', status=201)['id']}"


def test_the_history_is_newest_first_and_can_be_filtered(api, engine):
    make_task("nightly", members=[make_task("load"), make_task("check", "exit 3")])
    nightly = run(api, "nightly")
    engine.run_all()

    def tasks(query):
        return [each["task"] for each in api(f"GET executions?{query}")["items"]]

    assert tasks("") == ["check", "load", "nightly"]
    assert tasks("status=ok") == tasks("task=load") == tasks("limit=1&offset=1") == ["load"]
    assert tasks(f"parent={api(f'GET {nightly}')['id']}") == ["check", "load"]
    assert api("GET executions?task=check")["items"][0]["exit_code"] == 3
    assert api.faulty_fields("GET executions?status=fine") == ["status"]
    api(f"GET executions/{10**30}", status=404)


def test_the_log_tells_streams_and_attempts_apart(api, engine, tmp_path):
    command = f"mkdir {tmp_path}/tried 2>/dev/null && echo first >&2 && exit 1; echo second"
    make_task("flaky", command, retries=1, retry_delay=0)
    execution = run(api, "flaky")
    assert api(f"GET {execution}/log")["live"]
    engine.run_all()

    latest = api(f"GET {execution}/log")
    assert (latest["text"], latest["attempt"], latest["live"]) == ("second\n", 2, False)
    assert api(f"GET {execution}/log?after={latest['position']}")["text"] == ""
    first = api(f"GET {execution}/log?attempt=1")
    assert first["pieces"] == [{"stream": "stderr", "text": "first\n"}]
    api(f"GET {execution}/log?attempt=3", status=404)


def test_output_and_result_need_the_permission_to_view_output(api, engine):
    make_task("report")
    execution = run(api, "report")
    engine.run_all()
    Execution.objects.update(result="412 rows")
    watcher = Caller(make_member("watcher", "default", Role.objects.create(name="watcher")))

    assert api(f"GET {execution}")["result"] == "412 rows"
    assert watcher(f"GET {execution}")["result"] is None
    assert "412 rows" not in watcher.send("GET executions").text
    watcher(f"GET {execution}/log", status=403)


def test_an_execution_is_stopped_once(api):
    make_task("report")
    execution = run(api, "report")

    assert api(f"POST {execution}/stop")["status"] == "stopped"
    assert "already ended" in api(f"POST {execution}/stop", status=409)["detail"]


def test_a_workflow_resumes_past_a_step_that_was_fixed_by_hand(api, engine):
    make_task("nightly", members=[make_task("load", "exit 1"), make_task("publish")])
    failed = run(api, "nightly")
    engine.run_all()
    step = api("GET executions?task=load")["items"][0]["id"]

    resumed = api(f"POST {failed}/resume", {"done": {step: "loaded by hand"}}, 201)
    engine.run_all()

    assert not api(f"GET {failed}")["succeeded"]
    assert api(f"GET executions/{resumed['id']}")["succeeded"]


def test_a_workflow_across_projects_names_no_step_that_the_user_may_not_view(api, engine):
    step = make_task("payroll-load", "exit 1", project=Project.objects.create(name="payroll"))
    make_task("nightly", members=[step])
    nightly = run(api, "nightly")
    engine.run_all()
    above = Caller(make_member("viewer", "default"))
    below = Caller(make_member("operator", "payroll"))

    assert "payroll-load" in api(f"GET {nightly}")["detail"]
    assert "payroll" not in str([above(f"GET {nightly}"), above("GET executions")])
    (own,) = below("GET executions")["items"]
    assert "nightly" not in str(own)


def test_a_launch_takes_a_date_and_the_history_goes_by_it(api):
    make_task("load", parameters=[{"name": "date", "type": "date", "source": "variable"}])
    dated = api("POST tasks/load/run", {"date": "2026-12-31"}, 201)
    run(api, "load")

    assert dated["business_date"] == "2026-12-31"
    (found,) = api("GET executions?business_date=2026-12-31")["items"]
    assert found["id"] == dated["id"]
    for bad in ("", "2027-02-30", "9999-12-31"):
        assert api.faulty_fields("POST tasks/load/run", {"date": bad}) == ["date"]
    faulty = api.faulty_fields("POST tasks/load/run", {"parameters": {"date": "soon"}})
    assert faulty == ["parameters.date"]
    assert api.faulty_fields("GET executions?business_date=soon") == ["business_date"]


def test_a_blocked_execution_says_what_it_waits_for_but_names_no_hidden_task(api):
    wages = make_task("wages", project=Project.objects.create(name="payroll"))
    make_task("book", waits_for=[wages])
    waiter = api("POST tasks/book/run", status=201)
    viewer = Caller(make_member("viewer", "default"))

    assert (waiter["blocked_by"], "wages" in waiter["waits_for"]) == ("waits", True)
    (shown,) = viewer("GET executions")["items"]
    assert "(hidden)" in shown["waits_for"]
    assert "wages" not in str(shown)
