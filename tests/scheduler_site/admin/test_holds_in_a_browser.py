"""Holds, skips and force against a real server and worker, through the client and the buttons."""

from datetime import UTC, datetime

from playwright.sync_api import expect

from dueline import Client
from tests.support.browser import log_in


def test_a_night_is_steered_by_the_client_and_released_from_the_dashboard(site, page):
    site.apply(
        {"name": "feed", "command": "exit 1"},
        {"name": "extract", "command": "true", "waits_for": ["feed"]},
        {"name": "load", "command": "true", "waits_for": ["extract"]},
    )
    address = site.serve()
    with Client(address, token=site.command("token", "admin").stdout, timeout=120) as client:
        day = datetime.now(UTC).date()
        client.hold("load", note="The warehouse is being restored.")
        extract, load = (client.run(name, date=day) for name in ("extract", "load"))
        assert client.force(extract.id).execution.blocked_by is None
        assert extract.wait(60).succeeded

        log_in(page, address)
        page.get_by_label("Needs attention").get_by_role("button", name="Release load").click()
        expect(page.locator("#effect")).to_contain_text("load can start now.")
        page.locator("#dialog").get_by_role("button", name="Release", exact=True).click()
        expect(page.get_by_text("All is well")).to_be_visible()
        assert load.wait(60).succeeded

        assert client.release("load").repeated
        assert client.skip("feed", day).effect == "feed ends as not needed."
        assert not client.unskip("feed", day).repeated
