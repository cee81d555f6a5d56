import pytest

from scheduler_site.admin.executions import items, launching
from tasks.engine import controls
from tasks.models import Execution
from tests.support.factories import make_task
from tests.support.screens import words

pytestmark = pytest.mark.django_db


def started(engine, values, **for_each):
    task = make_task("deploy", for_each={"values": values, **for_each})
    parent = controls.launch(task, "operator")
    engine.run(*engine.claim())
    return parent


def work(engine, failing):
    while claimed := engine.claim():
        for each in claimed:
            item = Execution.objects.get(pk=each.pk).item
            engine.finish(each, "error" if item in failing else "ok")


def grid_of(client, execution, **query):
    return client.get(f"/executions/{execution.pk}/", query).context["grid"]


def cells(grid):
    return [(cell.item, cell.state.key) for cell in grid.page.rows]


def test_failures_come_first_and_a_resume_shows_what_was_done_earlier(admin_client, engine):
    parent = started(engine, ["north", "<south>", "west"])
    work(engine, {"<south>"})
    assert cells(grid_of(admin_client, parent)) == [
        ("<south>", "error"),
        ("north", "ok"),
        ("west", "ok"),
    ]
    assert "<south>" not in admin_client.get(f"/executions/{parent.pk}/").text
    assert cells(grid_of(admin_client, parent, items="error")) == [("<south>", "error")]

    resumed = controls.resume(parent, "operator")
    engine.run(*engine.claim())
    states = [state for _item, state in cells(grid_of(admin_client, resumed))]
    assert states == ["queued", "done_earlier", "done_earlier"]


def test_ten_thousand_items_are_counted_and_shown_a_page_at_a_time(admin_client, engine):
    parent = started(engine, [f"host-{number}" for number in range(10_000)], at_once=2)
    grid = grid_of(admin_client, parent, page=2)
    assert [(state.key, count) for state, count in grid.counts] == [
        ("queued", 2),
        ("not_launched", 9998),
    ]
    assert (len(grid.page.rows), grid.page.has_next) == (items.ITEMS_A_PAGE, True)
    assert grid.page.rows[0].item == f"host-{items.ITEMS_A_PAGE}"
    assert cells(grid_of(admin_client, parent, page=100)) == []


def test_an_item_is_reached_through_its_parent_and_leads_back(admin_client, engine):
    parent = started(engine, ["north", "south"])
    work(engine, {"south"})
    item = Execution.objects.get(item="south")

    task_page = admin_client.get(f"/tasks/{parent.task_id}/").context
    assert [each.id for each in task_page["row"].strip] == [parent.pk]
    assert task_page["found"].executions == [parent]
    assert admin_client.get("/history/").context["found"].executions == [parent]
    page = words(admin_client.get(f"/executions/{item.pk}/"))
    assert f"An item of deploy #{parent.pk}" in page
    assert "Run again" not in page


def test_stopping_the_task_is_one_stop_of_the_parent(admin_client, engine):
    parent = started(engine, ["north", "south", "west"], at_once=1)
    admin_client.post("/tasks/stop/", {"task": parent.task_id})
    assert not Execution.objects.live().exists()
    assert Execution.objects.get(pk=parent.pk).status == "stopped"


def test_the_resume_dialog_offers_some_items_and_counts_the_rest(admin_client, engine, monkeypatch):
    monkeypatch.setattr(launching, "MAX_STEPS_OFFERED", 2)
    parent = started(engine, list("abcde"))
    work(engine, set("abcde"))
    address = f"/executions/{parent.pk}/resume/"
    dialog = admin_client.get(address)
    assert [step.item for step in dialog.context["form"].failed] == ["a", "b"]
    assert "3 more that did not succeed" in words(dialog)

    fixed = Execution.objects.get(item="b").pk
    admin_client.post(address, {f"done-{fixed}": "on", f"note-{fixed}": "Copied by hand"})
    engine.run_all()
    ran = Execution.objects.filter(pk__gt=fixed, exit_code=0).values_list("item", flat=True)
    assert sorted(ran) == list("acde")


def test_work_that_was_not_needed_is_told_calmly_and_offers_no_resume(admin_client, engine):
    task = make_task("month-end", blocking=[make_task("deliver")])
    root = controls.launch(task, "operator")
    engine.finish(engine.claim()[0], "skipped", phase="only_if", detail="It is not the last day.")
    engine.run_all()
    page = words(admin_client.get(f"/executions/{root.pk}/"))
    assert "Not needed: It is not the last day. Nothing is wrong." in page
    assert "Skipped" not in page
    assert "Resume" not in page
