import copy
import io
import json
import re

import jsonschema_rs
import pytest
import yaml
from django import forms
from django.core.management import call_command

from dueline import Action
from scheduler_site.definitions.apply import export_document
from scheduler_site.definitions.schema.document import definition_schema
from tasks import plugins
from tests.docs.manual import PAGES, ROOT
from tests.scheduler_site.admin.wizard.everything import SECTIONS, TASKS
from tests.scheduler_site.definitions.test_apply import EVERYTHING
from tests.support.definitions import apply_text

EXAMPLES = {
    f"{page.name}-{number}": text
    for page in PAGES
    for number, text in enumerate(re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL))
} | {
    "demo": (ROOT / "scheduler_site/demo/night.yaml").read_text(),
    "everything": EVERYTHING,
    "wizard": json.dumps({**SECTIONS, "tasks": TASKS}),
}
#: Mappings whose keys are the user's own names.
OPEN = {"headers", "uses", "parameters"}


@pytest.fixture(scope="module")
def schema():
    """It is made without a database, as in a checkout that has no home."""
    printed = io.StringIO()
    call_command("schema", stdout=printed)
    schema = json.loads(printed.getvalue())
    jsonschema_rs.meta.validate(schema)
    return jsonschema_rs.validator_for(schema)


def as_an_editor_reads(text):
    return json.loads(json.dumps(yaml.load(text, yaml.CSafeLoader), default=str))


def mappings_in(value, key=None):
    if isinstance(value, list):
        for item in value:
            yield from mappings_in(item)
    elif isinstance(value, dict) and key not in OPEN:
        yield value
        for name, item in value.items():
            yield from mappings_in(item, name)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_passes_until_any_of_its_keys_is_misspelt(schema, name):
    document = as_an_editor_reads(EXAMPLES[name])
    schema.validate(document)

    for mapping in list(mappings_in(document)):
        for key in list(mapping):
            mapping[f"{key}x"] = mapping.pop(key)
            assert not schema.is_valid(document), key
            mapping[key] = mapping.pop(f"{key}x")


def test_an_export_passes(schema, db, django_user_model):
    django_user_model.objects.create_user("operator").groups.create(name="accounts")
    apply_text(EVERYTHING)

    schema.validate(json.loads(json.dumps(export_document())))


def test_every_key_of_an_entry_has_a_shape():
    lists = [each for each in definition_schema()["properties"].values() if "items" in each]

    assert [
        key for each in lists for key, shape in each["items"]["properties"].items() if not shape
    ] == []


@pytest.mark.parametrize(
    ("keys", "is_valid"),
    [
        ({"overlap": "QUEUE", "active": "No", "repeatable": 1, "timeout": None}, True),
        ({"http": {"method": "put"}, "approval": "none", "tags": "a, b"}, True),
        ({"overlap": "que"}, False),
        ({"active": "maybe"}, False),
        ({"retries": [1]}, False),
        ({"schedules": {"cron": "0 6 * * *"}}, False),
        ({"postconditions": [{"cpu_below": 80}]}, False),
        ({"reports": [{"type": "email", "when": ["eror"]}]}, False),
    ],
)
def test_it_takes_what_an_overlay_may_hold_and_refuses_wrong_values(schema, keys, is_valid):
    assert schema.is_valid({"tasks": [{"name": "load"} | keys]}) == is_valid


def test_a_plug_ins_keys_appear_by_themselves(monkeypatch):
    class Form(forms.Form):
        queue = forms.CharField()
        mode = forms.ChoiceField(choices=[("c++", "C++"), ("2", "Two")])
        owner = forms.ChoiceField(choices=lambda: [("ana", "Ana")])
        tags = forms.JSONField()

    class Enqueue(Action):
        label, form, inline_fields, run = "Enqueue", Form, ("tags",), None

    actions = copy.copy(plugins.actions()) | {"enqueue": Enqueue()}
    monkeypatch.setattr(plugins, "actions", lambda: actions)
    schema = jsonschema_rs.validator_for(definition_schema())

    def is_valid(**keys):
        return schema.is_valid({"tasks": [{"name": "a", **keys}]})

    assert is_valid(enqueue="mail", tags={"any": "thing"})
    assert is_valid(enqueue={"mode": "C++", "owner": "ben"})
    assert is_valid(enqueue={"mode": 2})
    assert not is_valid(enqueue={"mode": "cc"})
    assert not is_valid(enqueue={"qeue": "mail"})
