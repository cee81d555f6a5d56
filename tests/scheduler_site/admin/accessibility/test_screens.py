"""Each screen and dialog passes axe-core, and fits a phone, in light and dark."""

from collections import defaultdict
from urllib.parse import urlsplit

import pytest
from django.urls import resolve

from tests.scheduler_site.access.walk import requests
from tests.scheduler_site.admin.accessibility.inspector import Inspector
from tests.scheduler_site.admin.accessibility.night import play
from tests.scheduler_site.admin.accessibility.screens import OF_A_NIGHT, OF_AN_EMPTY_HOME, Screen
from tests.support.browser import chromium, log_in, watched_page

#: Routes that answer a GET with data, a file, a redirect, or a part of a screen that is checked.
NOT_SCREENS = {
    "healthz",
    "metrics",
    "logout/",
    "outcomes/",
    "pulse/",
    "day/summary/",
    "service-levels/csv/",
    "tasks/<int:pk>/durations/",
    "tasks/suggestions/<slug:kind>/",
    "executions/<int:pk>/output/",
    "executions/<int:pk>/output/download/",
    "executions/<int:pk>/result/",
    "calendars/regions/",
}


def route_of(url):
    return resolve(urlsplit(url).path).route


def test_every_screen_is_in_the_list():
    """Another test holds `requests` to the table of URLs."""
    ids = defaultdict(lambda: 1)
    opened = {
        route_of(request.url)
        for request in requests(ids)
        if request.method == "GET" and not request.url.startswith(("/scheduler/api/", "/ping/"))
    }
    listed = {
        route_of(screen.path.format_map(ids))
        for screen in [*OF_AN_EMPTY_HOME, *OF_A_NIGHT]
        if screen.path != "/nowhere/"
    }
    assert opened - listed == NOT_SCREENS


@pytest.fixture
def ids(transactional_db, night, admin_user):
    return play(night, admin_user)


@pytest.fixture
def page(live_server, admin_user):
    """Ask for it last: Playwright's event loop keeps the ORM out of the test's thread.

    The web app runs in this process, so that it shows a night whose clock stands still.
    """
    with chromium() as browser:
        page, faults = watched_page(browser, base_url=live_server.url)
        log_in(page, live_server.url, password="password")
        yield page
        browser.close()
    # Chromium logs the status of the page that is not found, and of the lock-out.
    assert [each for each in faults if not each.endswith(("(Not Found)", "Requests)"))] == []


@pytest.mark.thorough
def test_the_screens_of_a_night(ids, page):
    assert Inspector(page, ids).faults_of(OF_A_NIGHT) == []


@pytest.mark.thorough
def test_the_screens_of_an_empty_home_and_those_around_the_login(page):
    inspector = Inspector(page, {})

    def spoiled(page):
        page.locator("main").evaluate(
            """main => main.insertAdjacentHTML("beforeend",
            '<button></button><p style="width: 500px; color: #222">Too wide, and dark</p>')"""
        )

    faults = inspector.faults_of([Screen("/groups/", spoiled)])
    assert {(fault.look, fault.rule) for fault in faults} == {
        ("light desktop", "button-name"),
        ("dark desktop", "color-contrast"),
        ("dark phone", "sideways"),
    }
    assert inspector.faults_of(OF_AN_EMPTY_HOME) == []
