import pytest

from tasks.actions.maintains import datasources
from tasks.models import Project

PYTHON = """
    @maintain(public=True)
    def where(context):
        return f"{context.database} {context.connection.vendor}"

    @maintain(public=True)
    def plain(): ...
"""


@pytest.fixture
def routed(maintains, settings, monkeypatch, tmp_path):
    settings.DUELINE_MULTI_DATABASE = True
    monkeypatch.setenv("DUELINE_DATASOURCE_SALES_EU", f"sqlite:///{tmp_path}/sales")
    monkeypatch.setenv("DUELINE_DATASOURCE_BROKEN", "hunter2")
    maintains.sql("select 1")
    return maintains


def test_a_parameter_routes_python_and_sql_to_a_second_datasource(routed, postgresql, monkeypatch):
    name = postgresql.create_database()
    monkeypatch.setenv("DUELINE_DATASOURCE_BANK", postgresql.url(name))
    routed.write(PYTHON)
    routed.sql("select current_database()::text as name")
    assert datasources.aliases() == ["default", "bank", "broken", "sales_eu"]
    assert routed.run("query", {"_database_": "BANK"}).result == f"name\r\n{name}\r\n"
    assert routed.run("where", {"_database_": "bank"}).result == "bank postgresql"
    assert routed.run("where", {"_database_": "sales-eu"}).result == "sales_eu sqlite"
    assert routed.run("where", {"_database_": ""}).result.startswith("default ")


@pytest.mark.parametrize(
    ("alias", "message"),
    [
        ("nowhere", "undefined datasource “nowhere”"),
        ("postgresql://me:hunter2@127.0.0.1/x", "undefined datasource"),
        ("broken", "DUELINE_DATASOURCE_BROKEN is not a database URL"),
    ],
)
def test_an_alias_that_leads_nowhere_is_an_error(routed, alias, message):
    outcome = routed.run("query", {"_database_": alias})
    assert message in outcome.detail
    assert "hunter2" not in outcome.detail


def test_the_routing_parameter_is_a_setting_and_ordinary_with_the_mode_off(routed, settings):
    routed.sql("select :_database_ as value")
    settings.DUELINE_DATABASE_PARAMETER = "db"
    assert "undefined datasource" in routed.run("query", {"db": "nowhere"}).detail
    settings.DUELINE_MULTI_DATABASE, settings.DUELINE_DATABASE_PARAMETER = False, "_database_"
    assert routed.run("query", {"_database_": "nowhere"}).result == "value\r\nnowhere\r\n"


def test_grants_are_checked_when_it_runs(routed):
    routed.write(PYTHON)
    team = Project.objects.create(name="team")

    def detail(name, alias=""):
        outcome = routed.run(name, {"_database_": alias}, project="team")
        return outcome.detail if outcome.status == "error" else "ok"

    assert detail("plain") == "The project team is not granted the maintain plain."
    team.maintains = ["*"]
    team.save()
    assert detail("plain") == "ok"
    for name in ("query", "where"):
        assert detail(name) == "The project team is not granted Dueline's own database."
        assert detail(name, "sales_eu").endswith("not granted the datasource sales_eu.")
    team.datasources = ["*"]
    team.save()
    assert (detail("query", "sales_eu"), detail("where", "sales_eu")) == ("ok", "ok")
    assert "own database" in detail("query")
    team.own_database = True
    team.save()
    assert detail("query") == "ok"
    assert routed.run("plain", project="gone").detail == "There is no project named “gone”."
