import pytest
from django import forms

from dueline import Action, Condition, Outcome
from scheduler_site.definitions.task.export import task_definition
from servers.models import Server
from tasks import plugins
from tests.scheduler_site.admin.wizard.form import Fields, WizardForm, words
from tests.support.application import TOKEN

pytestmark = pytest.mark.django_db


class ExportForm(forms.Form):
    bucket_name = forms.SlugField()
    prefix = forms.CharField(label="Prefix", initial="daily/", required=False)
    day = forms.DateField(label="Day", required=False)
    formats = forms.MultipleChoiceField(label="Formats", choices=[("csv", "CSV"), ("xml", "XML")])
    compress = forms.BooleanField(label="Compress", initial=True, required=False)
    key = forms.CharField(label="Access key", required=False)


class Export(Action):
    label = "Bucket export"
    form = ExportForm
    secret_fields = ("key",)

    def run(self, settings, context):
        return Outcome()


class QueueForm(forms.Form):
    length = forms.IntegerField(label="Longest queue")


class QueueShort(Condition):
    label = "The queue is short"
    form = QueueForm

    def check(self, settings, context):
        return None


def test_an_outside_type_keeps_a_name_that_is_also_a_key(admin_client, monkeypatch):
    monkeypatch.setitem(plugins.actions(), "uses", Export())
    form = WizardForm(admin_client).fill(name="plain", work__command__command="date")
    assert form.save().type == "command"
    form.fill(name="out", type="uses").fill("work-uses", bucket_name="ledger", formats=["xml"])
    saved = WizardForm(admin_client, form.save()).save()
    assert task_definition(saved)["uses"] == {"bucket_name": "ledger", "formats": ["xml"]}
    assert saved.revision == 1


def test_an_outside_type_and_condition_appear_by_themselves(admin_client, monkeypatch):
    monkeypatch.setitem(plugins.actions(), "export", Export())
    monkeypatch.setitem(plugins.conditions(), "queue_short", QueueShort())
    form = WizardForm(admin_client).fill(name="out", type="export")
    for label in ("Bucket export", "Bucket name", "Access key", "The queue is short"):
        assert label in words(form.html)
    form.fill("work-export", bucket_name="a b", prefix="", day="2027-01-31", formats=["xml"])
    form.fill("work-export", compress=None, key="s3cret")
    form.add("preconditions", "queue_short", length="5")
    assert list(form.problems()) == ["work-export-bucket_name"]
    task = form.fill("work-export", bucket_name="ledger").save()
    assert task.action_settings == {
        "bucket_name": "ledger",
        "prefix": "",
        "day": "2027-01-31",
        "formats": ["xml"],
        "compress": False,
        "key": "s3cret",
    }
    assert task_definition(task)["preconditions"] == [{"queue_short": 5}]
    form = WizardForm(admin_client, task)
    assert "s3cret" not in form.html
    assert form.save().revision == task.revision


def test_a_maintain_brings_the_parameters_that_the_page_lacks(admin_client, maintains):
    maintains.sql("select :region, :year", name="total")
    form = WizardForm(admin_client).fill(type="maintain", work__maintain__name="total")
    form.add("parameters", name="region")
    offered = Fields(form.part("offers")).values
    assert [offered[f"parameters-{key}-name"] for key in offered["parameters"]] == [["year"]]


def test_an_application_servers_maintains_are_offered_with_their_parameters(
    admin_client, application
):
    Server.objects.create(name="shop", type="app", url=application.url, token=TOKEN)
    form = WizardForm(admin_client).fill(name="close", type="maintain")
    form.fill(host__maintain__server="shop", work__maintain__name="close_orders")
    offered = Fields(form.part("offers"))
    assert "count" in offered.options["work-maintain-name"]
    assert "private" not in offered.options["work-maintain-name"]
    (key,) = offered.values["parameters"]
    brought = [offered.values[f"parameters-{key}-{part}"] for part in ("name", "type", "value")]
    assert brought == [["days"], ["integer"], ["30"]]
    assert form.save().server.name == "shop"
