"""Every page and route, as each kind of visitor, against the table in answers.txt."""

from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import urlsplit

import pytest
from django.db import connection
from django.urls import URLResolver, get_resolver, resolve

from scheduler_site.api.urls import api
from tests.scheduler_site.access.walk import VISITORS, Visitor, requests
from tests.support.api import API

#: What must not reach a visitor, unless the request itself said it.
HIDDEN_FROM = {"anonymous": "ledger", "outsider": "ledger", "viewer": "ledger-command"}


def routes(resolver, prefix=""):
    for entry in resolver.url_patterns:
        route = URLResolver._join_route(prefix, str(entry.pattern))
        yield from routes(entry, route) if isinstance(entry, URLResolver) else [route]


def test_the_table_has_every_route_and_every_method_of_the_api():
    methods = defaultdict(set)
    for request in requests(defaultdict(lambda: 1)):
        match = resolve(urlsplit(request.url).path)
        methods[match.route].add(request.method)

    assert sorted(set(routes(get_resolver())) - set(methods)) == []
    for path, operations in api.get_openapi_schema()["paths"].items():
        route = resolve(path.format(name="any", id=1, date="today", month="2027-01")).route
        assert methods[route] == {method.upper() for method in operations}, path


@contextmanager
def noting_writes():
    """Gives a list, to which each statement that changes a row is added.

    What is rolled back is taken out again, since a dialog opens with a dry run.
    """
    writes, savepoints = [], {}

    def note(execute, sql, *rest):
        if sql.lstrip().startswith(("INSERT", "UPDATE", "DELETE")):
            writes.append(sql)
        elif sql.startswith("SAVEPOINT"):
            savepoints[sql] = len(writes)
        elif sql.startswith("ROLLBACK TO"):
            del writes[savepoints[sql.removeprefix("ROLLBACK TO ")] :]
        return execute(sql, *rest)

    with connection.execute_wrapper(note):
        yield writes


def answer_of(response):
    is_sent_to_login = response.get("Location", "").startswith("/login/")
    return "in" if is_sent_to_login else str(response.status_code)


@pytest.mark.parametrize("name", VISITORS)
def test_a_visitor_gets_the_tables_answers_and_a_get_changes_nothing(world, name):
    visitor, faults = Visitor(world, name), []
    for request in requests(world.ids):
        with noting_writes() as writes, visitor.trying(request) as response:
            has_written = bool(writes)
        if answer_of(response) != request.answers[name]:
            faults.append(f"{request}: {answer_of(response)}, not {request.answers[name]}")
        if request.method == "GET" and has_written:
            faults.append(f"{request}: writes")
        hidden = HIDDEN_FROM.get(name)
        if hidden and hidden in response.text and hidden not in str(request):
            faults.append(f"{request}: shows {hidden}")
        if any(secret in response.text + str(response.headers) for secret in world.secrets):
            faults.append(f"{request}: shows a secret")

    assert not faults, "\n".join(faults)


def test_no_button_works_by_a_get_or_from_another_site(world):
    visitor = Visitor(world, "admin")
    visitor.client.handler.enforce_csrf_checks = True
    every = list(requests(world.ids))
    pages = {urlsplit(request.url).path for request in every if request.method == "GET"}
    for request in every:
        if request.method == "GET" or request.url.startswith(API):
            continue
        with visitor.trying(request) as response:
            assert response.status_code == 403, request
        if request.url not in pages:
            as_get = replace(request, method="GET", url=f"{request.url}?{request.body}", body="")
            with noting_writes() as writes, visitor.trying(as_get):
                assert not writes, as_get
