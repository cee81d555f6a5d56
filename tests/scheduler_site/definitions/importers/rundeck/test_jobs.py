import pytest

from tests.scheduler_site.definitions.importers.rundeck.exports import YAML, Import, job, refer

pytestmark = pytest.mark.django_db


def only(*steps, **keys):
    found = Import(job(*steps, **keys)).applied()
    return found.tasks["job"], found.notes


@pytest.mark.parametrize(
    ("schedule", "cron"),
    [
        ({"crontab": "0 30 6 ? * 2"}, "0 30 6 ? * 2 *"),
        ({"crontab": "0 30 6 * * mon *"}, "0 30 6 * * ? *"),
        ({"time": {"hour": "0/2"}, "dayofmonth": {"day": "*"}}, "0 0 0/2 * * ? *"),
        ({"time": {"minute": 5}, "weekday": {"day": "6#3"}, "month": "jan"}, "0 5 0 ? JAN 6#3 *"),
    ],
)
def test_a_schedule_is_quartz(schedule, cron):
    assert only(schedule=schedule)[0]["schedules"] == [{"cron": cron, "dialect": "quartz"}]


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ({"scheduleEnabled": False}, "switched off"),
        ({"timeZone": "Mars"}, "not a time zone"),
        ({"schedule": {"crontab": "0 0 6 ? * * 2001"}}, "never fires"),
        ({"schedule": {"crontab": "0 6 * * *"}}, "six or seven"),
        ({"options": [{"name": "a", "required": True}]}, "RD_OPTION_A, which is required"),
    ],
)
def test_a_schedule_that_cannot_be_kept_is_told_in_the_description(keys, why):
    task, _notes = only(**{"schedule": {"crontab": "0 0 6 ? * * *"}} | keys)
    assert "schedules" not in task
    assert why in task["description"]


def test_java_s_offset_counts_east():
    assert only(timeZone="GMT+02:00")[0]["time_zone"] == "Etc/GMT-2"


def test_rundeck_s_defaults_are_written_out():
    task, _notes = only(retry="3")
    assert (task["timeout"], task["retries"], task["retry_delay"]) == ("none", 3, "0s")
    assert only(timeout="1d 12h 30m 24s")[0]["timeout"] == "1d12h30m24s"
    assert "“${option.t}” is no fixed duration" in only(timeout="${option.t}")[1]


def test_options_as_a_map_of_an_old_export():
    options = {"name": {"value": "007"}, "login": {"secure": True}, "v": {"values": ["a", "b"]}}
    task, notes = only(options=options)
    assert task["parameters"] == [
        {"name": "RD_OPTION_NAME", "source": "variable", "value": "007"},
        {"name": "RD_OPTION_V", "source": "variable", "description": "Such as: a, b."},
    ]
    assert "“login” is a login for nodes" in notes


def test_a_secret_from_the_key_storage_is_required():
    option = {"name": "key", "secure": True, "valueExposed": True, "storagePath": "keys/a"}
    task, notes = only(options=[option], schedule={"crontab": "0 0 6 ? * * *"})
    assert task["parameters"][0].items() >= {"type": "secret", "required": True}.items()
    assert "“keys/a”" in notes


@pytest.mark.parametrize(
    ("filters", "server", "pattern"),
    [
        ({"dispatch": {"threadcount": 1}}, None, None),
        ({"filter": "name: localhost"}, None, None),
        ({"filter": "name: db1.example.com"}, "db1.example.com", None),
        ({"filter": "name:db1"}, "db1", None),
        ({"include": {"name": "db1"}}, "db1", None),
        ({"filter": "name: web1 name: web3"}, None, "web[13]"),
        ({"filter": r"web-\d.*"}, None, "web-[0-9]*"),
        ({"filter": "tags: www"}, None, "(nodes of tags: www)"),
        ({"filter": "tags:www"}, None, "(nodes of tags:www)"),
        ({"filter": "name: ${option.host}"}, None, "(nodes of name: option.host)"),
        ({"filter": "web.* !name: web1"}, None, "(nodes of web. !name: web1)"),
        ({"filter": "db1", "filterExclude": "db1"}, None, "(nodes of db1 ! db1)"),
        ({"filter": ""}, None, "(nodes of )"),
    ],
)
def test_where_a_job_runs(filters, server, pattern):
    task, notes = only(nodefilters=filters)
    assert (task.get("server"), task.get("for_each", {}).get("servers")) == (server, pattern)
    assert ("now run on the worker's host" in notes) == (not server and not pattern)
    if pattern:
        assert task["for_each"].items() >= {"at_once": 1, "stop_after_failures": 1}.items()
        assert ("Not imported exactly" in task["description"]) == (pattern != "web[13]")
        assert ("passes over each server" in notes) == (pattern == "web[13]")


def test_nodes_that_were_picked_at_launch_are_not_all_taken():
    task, _notes = only(nodefilters={"filter": ".*"}, nodesSelectedByDefault=False)
    assert task["for_each"]["servers"] == "(nodes of .)"


def test_nodes_of_unlike_names_get_a_task_each():
    filters = {"filter": "db,web", "dispatch": {"keepgoing": True, "rankOrder": "descending"}}
    tasks = Import(job(nodefilters=filters)).applied().tasks
    members = ["job (web)", "job (db)"]
    assert tasks["job"]["group"] == {
        "mode": "sequential",
        "continue_on_error": True,
        "members": members,
    }
    assert [tasks[name]["server"] for name in members] == ["web", "db"]


def test_a_name_that_repeats_gets_its_group():
    found = Import(job(group="a"), job(group="b"), job(refer("job", group="b"), name="c")).applied()
    assert list(found.tasks) == ["a-job", "b-job", "c"]
    assert found.tasks["c"]["group"]["members"] == ["b-job"]


def test_a_reference_with_other_nodes_runs_a_copy_there():
    step = refer("job", nodefilters={"filter": "db2"})
    tasks = Import(job(nodefilters={"filter": "db1"}), job(step, name="a")).applied().tasks
    assert tasks["a"]["group"]["members"] == ["a (step 1 copy)"]
    assert (tasks["job"]["server"], tasks["a (step 1 copy)"]["server"]) == ("db1", "db2")


def test_a_job_that_is_referred_to_is_not_retried_in_silence():
    elsewhere = refer("job", nodefilters={"filter": "db2"})
    tasks = Import(job(retry="3"), job(refer("job"), name="a"), job(elsewhere, name="b")).tasks
    assert "Rundeck did not retry “job” as a step" in tasks["a"]["description"]
    assert "retries" not in tasks["b (step 1 copy)"]


def test_a_job_that_refers_to_a_disabled_one_says_so():
    tasks = Import(job(executionEnabled=False), job(refer("job"), name="a")).tasks
    assert "“job” was disabled in Rundeck" in tasks["a"]["description"]


@pytest.mark.parametrize("keys", [{}, {"nodefilters": {"filter": "db"}}])
def test_a_reference_that_is_missing_or_circular_fails(keys):
    jobs = [job(refer(to, **keys), name=name) for name, to in ["ab", "ba", "ca", "dx"]]
    found = Import(*jobs).applied()
    assert "The job “a” leads back to this one" in found.tasks["b"]["description"]
    assert found.tasks["d (step 1)"]["command"].endswith("exit 1")


@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize("steps", [1, 3])
def test_a_long_chain_of_references_is_cut(order, steps):
    jobs = [
        job(*[refer(f"j{n + 1}")] * steps, name=f"j{n}") for n in range(55 if steps == 1 else 10)
    ]
    assert Import(*order(jobs)).applied().fates.count("whole") < len(jobs) - 1


def test_mail_needs_a_server_and_no_webhook_is_repeated():
    report = Import(data=YAML, mail_server="mail").tasks["Rebuild"]["reports"][0]
    assert (report["to"][1], report["title"]) == ("dba@example.com", "${taskName} failed")
    assert "Choose a mail server (--mail-server)" in Import(data=YAML).notes
    mail = {"recipients": "a@example.com,${option.to}", "subject": "${status}"}
    notification = {"onsuccess": [{"email": mail}, {"urls": "https://example.com/made-up"}]}
    found = Import(job(notification=notification), mail_server="mail").applied()
    assert found.tasks["job"]["reports"] == [
        {"type": "email", "when": ["ok"], "to": ["a@example.com"], "server": "mail"}
    ]
    assert "webhook is left out" in found.notes
    assert "made-up" not in found.notes


def test_imported_jobs_run_with_their_arguments_and_handlers(site):
    options = [{"name": name, "value": f"own {name}"} for name in "abcd"]
    write = f"echo ${{option.a}}/${{option.b}}/${{option.c}}/${{option.d}} >> {site.folder}/out"
    inner = job(write, name="inner", options=options, schedule={"crontab": "0 0 6 1 1 ? *"})
    outer = job(
        {"exec": "true", "errorhandler": refer("inner", args="-a never")},
        refer("inner", args="""-a ${option.a} -b "${option.a} $x" -c 'it''s'"""),
        refer("inner"),
        {"exec": "false", "errorhandler": refer("inner", args="-a handler")},
        refer("inner", args="-a never"),
        name="outer",
        options=[{"name": "a", "value": "A; exit"}, {"name": "d", "value": "not handed on"}],
    )
    site.apply(*(task | {"active": True} for task in Import(inner, outer).tasks.values()))
    site.worker()
    assert site.ended(site.run("outer"))["status"] == "error"
    assert (site.folder / "out").read_text().splitlines() == [
        "A; exit/A; exit $x/it's/own d",
        "own a/own b/own c/own d",
        "handler/own b/own c/own d",
    ]


@pytest.mark.thorough
def test_a_rolling_restart_goes_node_by_node_and_stops_at_a_failure(site, sshd):
    out = site.folder / "out"
    start = f'#!/bin/bash\nset -u\necho "start @node.name@@option.empty@" >> {out}\n[ $1 != web2 ]'
    found = Import(
        job(
            f"echo stop ${{node.name}} >> {out}",
            {"script": start, "args": "${node.name}"},
            options=[{"name": "empty"}],
            nodefilters={"filter": "web1,web2,web3"},
        )
    )
    servers = [sshd.definition(server["name"]) for server in found.document["servers"]]
    site.apply(found.tasks["job"] | {"active": True}, servers=servers)
    site.worker()
    assert site.ended(site.run("job"))["status"] == "error"
    assert out.read_text().splitlines() == ["stop web1", "start web1", "stop web2", "start web2"]
