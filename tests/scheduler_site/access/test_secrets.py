"""Where else a secret could show. test_routes.py looks at every page and response."""

import logging

import pytest
from django.apps import apps
from django.core.management import call_command
from django.db import connection

from tasks.models import Execution
from tests.scheduler_site.access.walk import Visitor, requests


@pytest.fixture
def log(caplog):
    for name in ("scheduler_site", "reports", "tasks", "servers"):
        caplog.set_level(logging.DEBUG, name)
    return caplog


def tables_with(secrets, tables):
    """Read raw, so that what is encrypted stays so."""
    found = []
    with connection.cursor() as cursor:
        for table in tables:
            cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)}")
            text = str(cursor.fetchall())
            found += [table for secret in secrets if secret in text]
    return found


def test_no_secret_is_in_any_table_or_log_after_any_change(log, world):
    tables = [model._meta.db_table for model in apps.get_models()]
    assert "auditlog_logentry" in tables_with(["ledger-close"], tables)
    visitor = Visitor(world, "admin")

    for request in requests(world.ids):
        if request.method != "GET":
            with visitor.trying(request):
                assert tables_with(world.secrets, tables) == [], request

    logged = [*log.get_records("setup"), *log.get_records("call")]
    assert logged
    text = "\n".join(map(logging.Formatter().format, logged))
    assert not any(secret in text for secret in world.secrets)


def test_no_command_prints_a_secret_that_the_task_did_get(world, capsys):
    used = Execution.objects.get(pk=world.ids["failed"]).secret_values
    assert used == {"given": "hush-launch", "stored": "hush-property"}

    for command in ["export", "list --json", "history --json", "log {failed}"]:
        call_command(*command.format(**world.ids).split())
        printed = capsys.readouterr()
        assert "ledger-" in printed.out
        assert "hush" not in printed.out + printed.err
