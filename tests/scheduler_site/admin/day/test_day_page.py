import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from scheduler_site import operations
from scheduler_site.admin.day import day_graph, day_timeline
from tasks.models import Execution, Task
from tests.support.definitions import apply
from tests.support.screens import HTMX, words

MARKUP = '"><img src=x onerror=alert(1)>'


def task(name, *awaited, **keys):
    definition = {"name": name, "command": "true", "expected": "1h", "waits_for": list(awaited)}
    return definition | {"schedules": [{"times": ["01:00"]}]} | keys


@pytest.fixture
def batch(night):
    """At 01:30, with extract running. settle is expected to end at 04:00."""
    apply(
        task("extract", tags=["feeds"]),
        task("load", "extract"),
        task("settle", "load", deadline="04:30"),
        task("rates", expected="10m", tags=["feeds"]),
        task("report", "rates", expected="10m", schedules=[{"times": ["03:00"]}]),
        task("tidy", expected="10m", schedules=[{"times": ["22:00"]}]),
    )
    night.at("2027-01-04 01:00")
    night.at("2027-01-04 01:10")
    night.end("rates")
    night.at("2027-01-04 01:30")
    return night


def dialog_of(name):
    return f"/day/tasks/{Task.objects.get(name=name).pk}/"


def sections(response):
    return [
        (section["title"], [track["worded"].row.task.name for track in section["tracks"]])
        for section in response.context["timeline"]["sections"]
    ]


def listed(response):
    return sorted(name for _title, names in sections(response) for name in names)


def drawn(response):
    """The graph's nodes and edges as the browser gets them."""
    names = {str(pk): name for pk, name in Task.objects.values_list("pk", "name")}
    edges = re.findall(r'data-ends="(\d+) (\d+)" data-kind="(.*?)"', response.text)
    nodes = {names[pk] for pk in re.findall(r'data-node="(\d+)"', response.text)}
    return nodes, {(names[source], names[target], kind) for source, target, kind in edges}


def test_it_says_what_is_done_what_holds_it_up_and_the_margin(admin_client, batch):
    response = admin_client.get("/day/")

    text = words(response)
    assert "1 of 6 done" in text
    assert all(count in text for count in ("1 running", "2 waiting", "2 to come"))
    assert re.search(
        r"What holds it up extract \S+ Running Until about 02:00 · on the critical", text
    )
    assert "Due by 04:30, expected 04:00 30 min to spare" in text
    assert sections(response) == [
        ("Critical path", ["extract", "load", "settle"]),
        ("default", ["rates", "report", "tidy"]),
    ]


def test_a_failure_comes_with_its_message_its_repair_and_its_notes(admin_client, admin_user, batch):
    batch.end("extract", "error", detail="Exit code 7.")
    failed = batch.last("extract")
    operations.note(admin_user, failed, "The bank is told.")

    for response in (admin_client.get("/day/"), admin_client.get(dialog_of("extract"))):
        assert "Exit code 7." in words(response)
        assert "The bank is told." in words(response)
        assert f'hx-get="/executions/{failed.pk}/run-again/"' in response.text
    assert "The bank is told." not in admin_client.get("/day/?date=2027-01-05").text
    assert listed(admin_client.get("/day/?show=hold_ups")) == ["extract"]


def test_a_margin_that_needs_a_repair_says_so(admin_client, batch):
    batch.end("extract")
    batch.at("2027-01-04 01:40")
    batch.end("load", "error")

    assert "expected 03:40 50 min to spare if put right now" in words(admin_client.get("/day/"))


def test_a_run_of_under_a_minute_is_told_by_its_length(admin_client, batch):
    apply(task("ping", expected="20s", schedules=[{"times": ["02:00"]}]))

    assert "About 02:00, for 20 s" in words(admin_client.get(dialog_of("ping")))


def test_a_viewer_gets_no_action(client_with, batch):
    batch.end("extract", "error")
    viewer = client_with("viewer")

    for address in ("/day/", dialog_of("extract")):
        assert "Failed" in words(viewer.get(address))
        assert not re.search(r'hx-get="/(executions|tasks)/', viewer.get(address).text)


def test_a_pruned_execution_keeps_its_row_and_has_no_link(admin_client, batch):
    link = f'href="/executions/{batch.last("rates").pk}/"'
    assert link in admin_client.get(dialog_of("rates")).text
    Execution.objects.filter(task__name="rates").delete()

    response = admin_client.get(dialog_of("rates"))

    assert "Ended 01:10, after 10 min" in words(response)
    assert link not in response.text


def test_a_search_picks_rows_and_a_tag_also_narrows_the_verdict(admin_client, batch):
    for query, names, verdict in [
        ("q=RE", ["report"], "1 of 6 done"),
        ("show=waiting", ["load", "settle"], "1 of 6 done"),
        ("show=deadlines", ["settle"], "1 of 6 done"),
        ("tag=feeds", ["extract", "rates"], "1 of 2 done"),
    ]:
        response = admin_client.get(f"/day/?{query}")
        assert listed(response) == names
        assert verdict in words(response)


def test_a_what_if_shows_what_would_break_and_its_links_keep_it(admin_client, batch):
    response = admin_client.get("/day/", {"what_if": ["extract=+40m", "rates=+1m", ""]})

    text = words(response)
    assert "This is a what-if. 1 deadline would break." in text
    assert "Would break Due by 04:30, expected 04:40" in text
    assert "10 min late" in text
    assert "what_if=extract%3D%2B40m&amp;what_if=rates%3D%2B1m&amp;date=2027-01-04&amp;view" in (
        response.text
    )


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"what_if": "nothing=+1m"}, "What if was not applied. There is no task named “nothing”."),
        ({"what_if": "extract"}, "“extract” is not a what-if."),
        ({"date": "2027-02-30"}, "Business date was not applied."),
        ({"date": "9999-12-31"}, "The year of"),
        ({"project": "payroll"}, "Project was not applied."),
        ({"around": "x", "page": "0", "span": "y"}, "was not applied."),
    ],
)
def test_bad_input_is_named_above_the_real_day(admin_client, batch, query, message):
    text = words(admin_client.get("/day/", query))

    assert message in text
    assert "30 min to spare" in text
    assert "This is a what-if" not in text


def test_the_graph_has_the_linked_tasks_and_marks_the_critical_path(admin_client, batch):
    response = admin_client.get("/day/?view=graph")

    assert drawn(response) == (
        {"extract", "load", "settle", "rates", "report"},
        {
            ("extract", "load", "wait critical"),
            ("load", "settle", "wait critical"),
            ("rates", "report", "wait"),
        },
    )
    assert "1 task is linked to no other" in words(response)
    assert drawn(admin_client.get("/day/?view=graph&q=settle"))[0] == {"load", "settle"}
    around = {"view": "graph", "around": Task.objects.get(name="settle").pk}
    assert drawn(admin_client.get("/day/", around))[0] == {"extract", "load", "settle"}


@pytest.mark.parametrize(("limit", "value"), [("MAX_DAY_NODES", 3), ("MAX_DAY_EDGES", 2)])
def test_a_graph_past_its_size_keeps_the_critical_path_and_says_so(
    admin_client, batch, monkeypatch, limit, value
):
    monkeypatch.setattr(day_graph, limit, value)

    response = admin_client.get("/day/?view=graph")

    nodes, edges = drawn(response)
    assert nodes >= {"extract", "load", "settle"}
    assert len(edges) == 2
    assert f"and {5 - len(nodes)} are left out" in words(response)


def test_a_day_too_large_to_draw_is_not_filled_up_with_bystanders(admin_client, batch, monkeypatch):
    monkeypatch.setattr(day_graph, "MAX_DAY_NODES", 4)

    assert drawn(admin_client.get("/day/?view=graph"))[0] == {"extract", "load", "settle"}


def test_the_task_to_blame_for_a_miss_is_marked_on_its_track(admin_client, batch):
    batch.at("2027-01-04 02:45")
    batch.end("extract")

    text = words(admin_client.get("/day/"))

    assert "Done took 45 min longer than usual · ended 02:45" in text
    assert "Done Took 45 min longer than usual Ended 02:45" in text


def test_no_end_is_promised_for_what_will_not_run_or_will_fail(admin_client, batch):
    assert "ends at about Mon 22:10" in words(admin_client.get("/day/"))

    text = words(admin_client.get("/day/?view=graph&what_if=extract%3Dfail"))

    assert "ends at about" not in text
    assert "no end in sight for 2 tasks" in text
    assert "Running fails ~02:00" in text


def test_pages_hold_each_task_once(admin_client, batch, monkeypatch):
    monkeypatch.setattr(day_timeline, "ROWS_A_PAGE", 4)

    first, second, beyond = (listed(admin_client.get(f"/day/?page={n}")) for n in (1, 2, 9))

    assert (first, second) == (["extract", "load", "rates", "settle"], ["report", "tidy"])
    assert beyond == second


def test_another_project_shows_nowhere(admin_client, admin_user, client_with, other_project, night):
    apply(
        task("wages", project="payroll", tags=["wages-tag"]), task("pay", "wages", deadline="02:30")
    )
    night.at("2027-01-04 01:00")
    night.end("wages", "error", detail="wages-message")
    operations.note(admin_user, night.last("wages"), "wages-note")
    client, hidden = client_with("owner"), Task.objects.get(name="wages").pk

    for address in ["/day/", "/day/summary/", dialog_of("pay"), "/day/?view=graph&q=a"]:
        assert "wages" in admin_client.get(address).text, address
        assert not re.search("wages|payroll", client.get(address).text), address
    assert "0 of 1 done" in words(client.get("/day/"))
    assert "wages" not in client.get(f"/day/?view=graph&around={hidden}").text
    assert client.get(dialog_of("wages")).status_code == 404


def test_what_users_wrote_stays_text(admin_client, admin_user, night):
    apply(task(MARKUP), task(f"b{MARKUP}", MARKUP, deadline="01:30"))
    night.at("2027-01-04 01:00")
    night.end(MARKUP, "error", detail=MARKUP)
    operations.note(admin_user, night.last(MARKUP), MARKUP)

    for address in ("/day/", "/day/summary/", dialog_of(MARKUP)):
        for query in ({}, {"view": "graph", "q": MARKUP}, {"what_if": f"b{MARKUP}=fail"}):
            page = admin_client.get(address, query).text
            assert "&lt;img" in page
            assert "<img src=x" not in page


def test_more_tasks_cost_no_more_queries(admin_client, night):
    def queries_with(numbers, moment):
        apply(*(each for n in numbers for each in (task(f"a{n}"), task(f"b{n}", f"a{n}"))))
        night.at(moment)
        for n in numbers:
            night.end(f"a{n}", "error")
        with CaptureQueriesContext(connection) as queries:
            assert f"a{numbers[-1]}" in words(admin_client.get("/day/", headers=HTMX))
        return len(queries)

    few = queries_with(range(3), "2027-01-04 01:00")

    assert queries_with(range(3, 15), "2027-01-05 01:00") <= few + 2


def test_the_dashboard_asks_for_the_verdict_and_leads_to_the_day(admin_client, batch):
    assert 'hx-get="/day/summary/"' in admin_client.get("/").text

    summary = admin_client.get("/day/summary/", headers=HTMX)

    assert "1 of 6 done" in words(summary)
    assert 'href="/day/"' in summary.text


def test_an_empty_day_says_what_to_do(admin_client, db):
    for address in ("/day/", "/day/?view=graph"):
        assert "give a task a schedule" in words(admin_client.get(address))
