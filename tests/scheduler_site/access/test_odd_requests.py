"""No request, however odd, gets a 500. Each is undone, and no worker runs what it queued."""

import copy
import json
import re
from dataclasses import replace
from urllib.parse import parse_qsl, urlencode

import pytest
import schemathesis
from django.core import signals
from django.core.handlers.wsgi import WSGIHandler
from django.db import close_old_connections, transaction
from django.urls import resolve
from django.utils import timezone
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.scheduler_site.access.conftest import definitions
from tests.scheduler_site.access.walk import Visitor, requests
from tests.support.api import API

ODD_VALUES = ["", "9" * 300, [["x"]], {"x": {"y": "z"}}]
ODD_TEXTS = ["9" * 5000, "9999-12-31 23:59", "-²"]


@pytest.fixture
def application():
    """As Django's test client does, it keeps the connection that holds the test's transaction."""
    for signal in (signals.request_started, signals.request_finished):
        signal.disconnect(close_old_connections)
    yield WSGIHandler()
    for signal in (signals.request_started, signals.request_finished):
        signal.connect(close_old_connections)


def test_requests_made_up_from_the_openapi_description_get_documented_answers(world, application):
    headers = {"Authorization": f"Bearer {world.callers['admin'].token}"}
    schema = schemathesis.openapi.from_wsgi(f"{API}openapi.json", application, headers=headers)
    real = {"tasks": "ledger-close", "calendars": "holidays", "servers": "ledger-spare"}
    dates = {"date": "today", "month": f"{timezone.now():%Y-%m}"}
    statuses = set()

    for result in schema.get_all_operations():
        operation = result.ok()
        cases = [
            operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode
        ]

        @settings(max_examples=8, phases=[Phase.generate])
        @given(case=st.one_of(cases), is_real=st.sampled_from([True, True, False]))
        def check(case, is_real):
            if is_real and case.path_parameters:
                name = real.get(case.path.split("/")[4])
                known = {"name": name, "id": world.ids["failed"], **dates}
                case.path_parameters = {
                    key: known[key] for key in re.findall(r"{(\w+)}", case.path)
                }
            with transaction.atomic():
                response = case.call(headers=headers)
                transaction.set_rollback(True)
            statuses.add(response.status_code)
            assert response.status_code < 500
            case.validate_response(
                response, checks=[schemathesis.checks.response_schema_conformance]
            )

        check()

    assert statuses >= {200, 201, 204, 404, 422}


def places(value, path=()):
    if path:
        yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


def with_value(definition, path, value):
    changed = part = copy.deepcopy(definition)
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = value
    return changed


@pytest.mark.parametrize("section", ["tasks", "servers", "calendars"])
def test_an_odd_value_at_any_place_of_a_definition_is_saved_or_refused(world, section):
    """The description cannot say what a definition holds, so these start from real ones."""
    admin, faults = world.callers["admin"], []
    admin.client.raise_request_exception = False
    tried = set()
    for definition in definitions(world.ids["port"])[section]:
        for path in set(places(definition)) - tried:
            tried.add(path)
            for value in ODD_VALUES:
                with transaction.atomic():
                    body = with_value(definition, path, value)
                    response = admin.send(f"PUT {section}/{definition['name']}", body)
                    transaction.set_rollback(True)
                if response.status_code not in (200, 409, 422):
                    faults.append(f"{path} = {json.dumps(value)[:40]}: {response.status_code}")

    assert not faults, "\n".join(faults)


def odd_variants(request, page):
    """With huge ids in the address, and with odd text in all of the page's own fields."""
    path, _, query = request.url.partition("?")
    for number in (2**31, 10**30) if re.search(r"/\d+/", path) else ():
        yield replace(request, url=re.sub(r"/\d+/", f"/{number}/", path))
    given = dict(parse_qsl(request.body or query))
    # Nothing may be sent to an address that was made up here.
    names = set(re.findall(r' name="([\w.-]+)"', page)) - {"host", "port", "url"}
    for text in ODD_TEXTS:
        odd = urlencode(dict.fromkeys([*sorted(names), "page", "after", "attempt"], text) | given)
        yield replace(request, method="GET", url=f"{path}?{odd}", body="")
        if 'method="post"' in page.lower() or "hx-post" in page:
            yield replace(request, method="POST", url=path, body=odd)


def test_no_page_fails_on_huge_numbers_or_odd_text(world):
    visitor, faults, seen = Visitor(world, "admin"), [], set()
    for request in requests(world.ids):
        route = resolve(request.url.partition("?")[0]).route
        if request.url.startswith(API) or route in seen:
            continue
        seen.add(route)
        with visitor.trying(request) as response:
            page = response.text
        for variant in odd_variants(request, page):
            with visitor.trying(variant) as response:
                if response.exc_info:
                    faults.append(f"{str(variant)[:100]}: {response.exc_info[1]!r:.200}")

    assert not faults, "\n".join(faults)
