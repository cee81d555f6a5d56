from datetime import UTC, datetime

import pytest

from scheduler_site.admin import history
from tasks.engine import controls
from tests.support.factories import make_task
from tests.support.screens import words

pytestmark = pytest.mark.django_db


def found(client, **query):
    return [row.pk for row in client.get("/history/", query).context["found"].executions]


@pytest.fixture
def ids(engine):
    code = {"name": "code", "source": "variable"}
    load = make_task("load", 'echo "Loaded 100% of $code"', parameters=[code])
    launches = [(load, {"code": "007"}), (load, {"code": "7"}), (make_task("tidy", "exit 1"), {})]
    launched = [
        controls.launch(task, "operator", variables, datetime(2024, 5, day, tzinfo=UTC)).pk
        for day, (task, variables) in enumerate(launches, 1)
    ]
    engine.run_all()
    return launched


def test_it_is_filtered_by_task_status_time_parameter_and_output(admin_client, ids):
    first, second, third = ids
    assert found(admin_client) == [third, second, first]
    assert found(admin_client, name="LOA") == [second, first]
    assert found(admin_client, status="failed") == [third]
    assert found(admin_client, status="live") == []
    assert found(admin_client, since="2024-05-02T00:00", until="2024-05-02T00:00") == [second]
    assert found(admin_client, parameter="code = 007") == [first]
    assert found(admin_client, parameter="code=7") == [second]
    assert found(admin_client, output="100% OF 0") == [first]
    assert found(admin_client, output="L%d") == []


def test_a_text_is_found_across_two_pieces_of_output(admin_client):
    execution = controls.launch(make_task("load"), "operator")
    execution.chunks.create(attempt=1, start=0, end=4, text="Disk")
    execution.chunks.create(attempt=1, start=4, end=9, text=" full")
    assert found(admin_client, output="disk full") == [execution.pk]


def test_a_filter_that_cannot_be_read_says_so(admin_client):
    text = words(admin_client.get("/history/", {"parameter": "south"}))
    assert "Parameter was not applied. Write a name and a value" in text


@pytest.mark.parametrize(
    ("limit", "query"),
    [
        ("MAX_SEARCHED", {"parameter": "code=007"}),
        ("MAX_OUTPUTS_SEARCHED", {"output": "007"}),
        ("MAX_OUTPUT_BYTES_SEARCHED", {"output": "007"}),
    ],
)
def test_a_search_that_reaches_its_limit_offers_to_go_on(
    admin_client, ids, monkeypatch, limit, query
):
    monkeypatch.setattr(history, limit, 2)
    response = admin_client.get("/history/", query)
    assert "Nothing matches so far" in words(response)
    assert f"before={ids[1]}" in response.text
    assert found(admin_client, **query, before=ids[1]) == [ids[0]]


def test_pages_follow_on_without_a_gap(admin_client):
    task = make_task("load")
    launched = [controls.launch(task, "operator").pk for _ in range(52)]
    assert f"before={launched[2]}" in admin_client.get("/history/").text
    assert found(admin_client, before=launched[2]) == launched[1::-1]
