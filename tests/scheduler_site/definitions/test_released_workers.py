"""Entries that a worker of 0.1.0 would get wrong are not saved while one is alive."""

import pytest

from servers.models import Server
from tasks import liveness
from tasks.models import Property, SqlMaintain, Worker
from tests.support.definitions import apply, refusal

FILE = {"file": "/run/secrets/word"}
REPORT = {"type": "email", "server": "mail", "to": ["a@example.com"], "attach": ["log"]}
FTP = {"name": "bank", "type": "ftp", "host": "localhost", "user": "acme"}


@pytest.fixture
def start_released(db, monkeypatch):
    apply(servers=[{"name": "mail", "type": "smtp", "host": "mail", "sender": "a@example.com"}])
    return lambda: monkeypatch.setattr(liveness, "released_workers", lambda: [Worker(name="old")])


@pytest.mark.parametrize(
    ("section", "entry", "key"),
    [
        ("servers", FTP | {"password": FILE}, "password"),
        ("servers", {"name": "default", "type": "database", "url": "sqlite:////srv/a"}, "type"),
        ("properties", {"key": "word", "value": FILE}, "value"),
        ("maintains", {"name": "tidy", "sql": "vacuum", "transaction": False}, "transaction"),
        ("projects", {"name": "shop", "servers": ["mail"], "reports": [REPORT]}, "attach"),
    ],
)
def test_a_file_is_refused_unless_the_key_is_stored_already(
    start_released, monkeypatch, section, entry, key
):
    start_released()
    assert f".{key}: A worker of Dueline 0.1.0" in refusal(apply, **{section: [entry]})
    monkeypatch.setattr(liveness, "released_workers", list)
    apply(**{section: [entry]})
    start_released()
    change = {"active": False} if section == "servers" else {"description": "Edited."}
    apply(**{section: [entry | change]})


@pytest.mark.parametrize(
    ("page", "posted"),
    [
        ("servers", FTP | {"password_file": FILE["file"]}),
        ("servers", {"name": "shop", "type": "database", "database_url": "sqlite:////srv/a"}),
        ("properties", {"key": "word", **FILE}),
        ("maintains", {"name": "tidy", "sql": "vacuum"}),
    ],
)
def test_a_page_is_refused(start_released, admin_client, page, posted):
    start_released()
    assert "A worker of Dueline 0.1.0" in admin_client.post(f"/{page}/add/", posted).text
    assert [model.objects.count() for model in (Server, Property, SqlMaintain)] == [1, 0, 0]
