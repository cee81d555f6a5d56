from datetime import date, timedelta

import pytest
from django.db import connection
from django.http import HttpResponse
from django.urls import path

from tests.support.parts import ON_POSTGRESQL

LIMIT = 10 * 1024 * 1024
FORM = "application/x-www-form-urlencoded"

urlpatterns = [
    path("day/<int:days>", lambda _, days: HttpResponse(date.min + timedelta(days))),
    path("outage", lambda _: connection.cursor().execute(OUTAGE)),
]
OUTAGE = "SET LOCAL statement_timeout = 1; SELECT pg_sleep(5)" if ON_POSTGRESQL else "VACUUM"

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize("url", ["/login/", "/scheduler/api/v1/tasks/report/run"])
def test_an_oversized_body_gets_413(client, url):
    response = client.post(url, b"x" * (LIMIT + 1), content_type=FORM)

    assert response.status_code == 413
    assert "10.0" in response.text


@pytest.mark.parametrize(
    ("url", "body", "content_type", "cause"),
    [
        ("/login/", "username=a%00b&password=x", FORM, "NUL character in 'username'"),
        ("/login/", "a%00=1", FORM, "NUL"),
        ("/login/?next=%00", "", FORM, "NUL character in 'next'"),
        ("/scheduler/api/v1/tasks/a%00", "", FORM, "NUL"),
        ("/login/", "x", "multipart/form-data", "boundary"),
        ("/login/", "a=1", f"{FORM}; charset=latin-1", "UTF-8"),
        ("/login/", "a=1&" * 40_001, FORM, "number of GET/POST parameters"),
    ],
    ids=lambda value: value[:30],
)
def test_a_malformed_request_gets_400_and_its_cause(client, url, body, content_type, cause):
    response = client.generic("POST", url, body, CONTENT_TYPE=content_type)

    assert response.status_code == 400
    assert cause in response.text


@pytest.mark.urls(__name__)
def test_a_fault_of_a_view_is_not_blamed_on_the_request(client):
    client.raise_request_exception = False
    assert client.get("/day/99999999").status_code == 500


@pytest.mark.urls(__name__)
def test_a_database_that_cannot_answer_gets_503(client):
    assert client.get("/outage").status_code == 503


def test_pages_bar_inline_scripts_and_other_hosts(client):
    policy = client.get("/login/")["Content-Security-Policy"].split("; ")

    assert {"default-src 'self'", "script-src 'self' 'unsafe-eval'"} <= set(policy)
