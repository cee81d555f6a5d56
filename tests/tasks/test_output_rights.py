import pytest
from django.urls import reverse

from reports import outbox
from reports.models import InboxItem
from reports.rules import replace_reports
from tasks.engine import controls
from tasks.models import Execution, Parameter
from tests.reports.conftest import member
from tests.support.api import Caller
from tests.support.factories import make_task
from tests.support.screens import words

pytestmark = pytest.mark.django_db


@pytest.fixture
def reader(engine, other_project):
    """A failed execution, after a success, that read an output of another project."""
    wages = make_task("wages", project=other_project, outputs=["total"])
    total = {"name": "total", "source": "output", "value": "wages.total"}
    book = make_task("book", 'test "$total" = 7001x', waits_for=[wages], parameters=[total])
    for value in ("7001x", "7002x"):
        controls.launch(wages, "operator")
        engine.finish(engine.claim()[0], outputs={"total": value})
        execution = controls.launch(book, "operator")
        engine.run_all()
    return execution


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_value_read_from_a_hidden_output_is_shown_nowhere(
    admin_client, client_with, reader, is_edited
):
    if is_edited:
        Parameter.objects.all().delete()
    operator, page = client_with("operator"), f"/executions/{reader.pk}/"
    assert "7001x → 7002x" in words(admin_client.get(page))
    assert "total = (hidden)" in words(operator.get(page))
    answers = [operator.get(page), Caller(operator.user).send("GET executions")]
    assert not any(value in each.text for each in answers for value in ("7001x", "7002x"))


@pytest.mark.parametrize("is_edited", [False, True])
def test_such_a_value_cannot_be_guessed_by_searching(admin_client, client_with, reader, is_edited):
    if is_edited:
        Parameter.objects.all().delete()
    address = "/history/?parameter=total=7002x"
    assert admin_client.get(address).context["found"].executions == [reader]
    assert client_with("operator").get(address).context["found"].executions == []


def test_outputs_need_the_permission_stay_text_and_are_cut(client_with, engine):
    execution = controls.launch(make_task("extract", outputs=["rows"]), "operator")
    engine.finish(engine.claim()[0], outputs={"rows": "<i>412"})
    bare, operator = client_with(can_view=True), client_with("operator")
    page, route = f"/executions/{execution.pk}/", f"GET executions/{execution.pk}"
    api = Caller(operator.user)
    assert "&lt;i&gt;412" in operator.get(page).text
    assert "&lt;i&gt;412" not in bare.get(page).text
    assert (
        api(route)["outputs"] == api("GET executions")["items"][0]["outputs"] == {"rows": "<i>412"}
    )
    assert Caller(bare.user)(route)["outputs"] is None

    Execution.objects.update(outputs={"rows": "x" * 50_000})
    assert "Cut by 48,000 characters" in words(operator.get(page))
    assert len(api(route)["outputs"]["rows"]) == 50_000
    assert api("GET executions")["items"][0]["outputs"] is None


@pytest.fixture
def heir(engine, other_project):
    """A failed step, two levels below a workflow that read an output of another project."""
    wages = make_task("wages", project=other_project, outputs=["total"])
    variable = {"name": "total", "source": "variable"}
    step = make_task("step", "false", parameters=[variable])
    inner = make_task("inner", members=[step], parameters=[variable])
    total = {"name": "total", "source": "output", "value": "wages.total"}
    book = make_task("book", members=[inner], waits_for=[wages], parameters=[total])
    report = {"type": "broadcast", "when": ["error"], "users": ["reader"], "title": "At ${total}"}
    member("reader", "viewer")
    replace_reports({step: [report]})
    controls.launch(wages, "operator")
    engine.finish(engine.claim()[0], outputs={"total": "7001x"})
    controls.launch(book, "operator")
    engine.run_all()
    return step.executions.get()


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_value_that_a_step_inherits_is_hidden_too(
    admin_client, client_with, engine, heir, is_edited
):
    if is_edited:
        Parameter.objects.filter(source="output").delete()
    operator, page = client_with("operator"), f"/executions/{heir.pk}/"
    dialog = reverse("admin:run_again", args=[heir.pk])
    assert all("7001x" in admin_client.get(address).text for address in (page, dialog))
    assert "total = (hidden)" in words(operator.get(page))
    assert "7001x" not in operator.get(dialog).text

    operator.post(dialog, {"variable-total": ""})
    engine.run_all()
    assert heir.task.executions.latest("pk").parameters == {"total": "7001x"}
    assert "7001x" not in Caller(operator.user).send("GET executions").text


def test_an_inherited_value_is_in_no_search_and_no_report(client_with, heir):
    found = client_with("operator").get("/history/?parameter=total=7001x").context["found"]
    assert found.executions == []
    outbox._deliver(outbox._claim(heir.outbox.all()), keeper=None)
    assert InboxItem.objects.get().title == "At (hidden)"


@pytest.mark.parametrize("is_edited", [False, True])
@pytest.mark.parametrize("is_inherited", [False, True])
@pytest.mark.parametrize(
    ("kind", "definition"),
    [
        ("text", {"preconditions": [{"value": {"name": "total", "equals": "0"}}]}),
        ("text", {"postconditions": [{"value": {"name": "total", "above": "0"}}]}),
        ("integer", {}),
        ("text", {"for_each": {"values": [], "lines_of": "total"}, "command": "false"}),
    ],
    ids=["unmet", "no number", "wrong type", "item"],
)
def test_a_hidden_output_is_quoted_in_no_detail_and_names_no_item(
    admin_client, client_with, engine, other_project, kind, definition, is_inherited, is_edited
):
    wages = make_task("wages", project=other_project, outputs=["total"])
    total = {"name": "total", "source": "output", "value": "wages.total"}
    if is_inherited:
        variable = {"name": "total", "source": "variable", "type": kind}
        book = make_task("book", parameters=[variable], **definition)
        top = make_task("close", members=[book], waits_for=[wages], parameters=[total])
    else:
        own = [total | {"type": kind}]
        top = make_task("book", waits_for=[wages], parameters=own, **definition)
    controls.launch(wages, "operator")
    engine.finish(engine.claim()[0], outputs={"total": "a”7001x\nsouth"})
    root = controls.launch(top, "operator")
    engine.run_all()
    if is_edited:
        Parameter.objects.all().delete()
    operator = client_with("operator")
    ids = Execution.objects.exclude(task=wages).values_list("pk", flat=True)
    pages = ["/", "/history/", f"/tasks/{top.pk}/", f"/executions/{root.pk}/resume/"]
    pages += [f"/executions/{pk}/" for pk in ids]
    assert "7001x" in admin_client.get("/history/").text
    assert [page for page in pages if "7001x" in operator.get(page).text] == []
    api = Caller(operator.user)
    assert [pk for pk in ids if "7001x" in api.send(f"GET executions/{pk}").text] == []
    if not is_edited:
        found = operator.get("/history/?parameter=item=a”7001x").context["found"]
        assert found.executions == []
