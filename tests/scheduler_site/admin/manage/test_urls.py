import re

import pytest

from scheduler_site.admin.manage import urlpatterns
from tests.support.screens import words

ROUTES = [f"/{url.pattern}" for url in urlpatterns]
ODD = dict.fromkeys(
    ["id", "name", "key", "search", "page", "servers", "groups", "role", "project", "timeout"],
    "9" * 30,
)


def filled(route, pk):
    return re.sub("<int:[a-z]+>", str(pk), route).replace("<str:day>", "2027-01-01")


def test_an_operator_reaches_only_their_tokens_and_the_list_of_pools(client_with):
    client = client_with("operator")
    reached = {
        route
        for route in ROUTES
        for send in (client.get, client.post)
        if send(filled(route, 1)).status_code not in (403, 404, 405)
    }
    assert reached == {"/pools/", "/tokens/", "/tokens/add/", "/tokens/revoke/"}


def test_every_page_shows_when_there_is_nothing_yet(admin_client):
    for route in ROUTES:
        if route.count("/") == 2 or (route.endswith("/add/") and "<" not in route):
            assert words(admin_client.get(route)), route


def test_odd_ids_and_input_are_answered(admin_client):
    for route in ROUTES:
        address = filled(route, "9" * 30)
        for answer in (admin_client.get(address, ODD), admin_client.post(address, ODD)):
            assert answer.status_code in ((404, 405) if "<" in route else (200, 302, 405)), route


@pytest.mark.parametrize(
    "address",
    [
        "servers",
        "calendars",
        "pools",
        "tokens",
        "groups",
        "properties",
        "maintains",
        "system-jobs",
        "audit",
        "outbox",
        "inbox",
    ],
)
def test_an_empty_list_says_what_to_do_next(admin_client, address):
    said = re.search(r'class="[^"]*dl-empty[^"]*">([^<]*)', admin_client.get(f"/{address}/").text)
    assert re.search(r"\b(add|make|start|change) ", said[1], re.IGNORECASE)
