import pytest

from tasks.engine import controls
from tasks.models import Execution, Parameter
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


def test_such_a_value_cannot_be_guessed_by_searching(admin_client, client_with, reader):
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
