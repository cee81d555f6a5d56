from tests.support.api import API
from tests.support.browser import log_in


def test_the_docs_call_the_api_with_no_request_to_another_host(site, page):
    address = site.serve("--no-worker")
    token = site.command("token", "admin").stdout.strip()
    log_in(page, address)

    page.goto(f"{address}{API}docs")
    page.get_by_role("button", name="Authorize").first.click()
    page.locator(".auth-container input").fill(token)
    page.locator(".auth-container button.authorize").click()
    page.locator(".auth-container button.btn-done").click()
    page.get_by_text("Get Scheduler").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()

    assert '"standby": false' in page.locator(".live-responses-table").inner_text()
