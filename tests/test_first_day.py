"""A new user's nightly batch, built and put right in Chromium with the real servers."""

import re
import sqlite3
from contextlib import closing

from playwright.sync_api import expect

from tests.scheduler_site.admin.wizard.browsing import WizardPage
from tests.support.browser import log_in
from tests.support.parts import wait_for

PASSWORD = "a long way round 7"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def fill(page, **fields):
    for label, value in fields.items():
        page.get_by_label(label, exact=True).fill(str(value))


def in_another_tab(page, link, **fields):
    with page.expect_popup() as opened:
        page.get_by_role("link", name=link).click()
    fill(opened.value, **fields)
    if "Sender" in fields:
        opened.value.get_by_label("Security").select_option("none")
    press(opened.value, "Save")
    expect(opened.value.get_by_text("Saved:")).to_be_visible()
    opened.value.close()
    # A browser without a window never loses the focus.
    page.evaluate("dispatchEvent(new Event('focus'))")


def create_the_check(page, address, mail_server):
    wizard = WizardPage(page, address)
    wizard.box("Name").fill("check")
    wizard.choose("Maintain")
    sql = "SELECT amount FROM orders WHERE amount < 0"
    in_another_tab(page, "New SQL maintain", Name="refunds", Statements=sql)
    wizard.picker("Maintain").select_option("refunds")
    wizard.step.get_by_text("Checks before and after it runs").click()
    wizard.add("The output contains")
    wizard.box("Text").fill(": 0 rows")
    wizard.open("Report")
    wizard.add("Add a report")
    mail = {key.title(): mail_server.definition[key] for key in ("host", "port", "sender")}
    in_another_tab(page, "New mail server", Name="mail", **mail)
    wizard.picker("Mail server").select_option("mail")
    wizard.box("Addresses").fill("ops@example.com")
    wizard.step.get_by_label("Attach the result").check()
    wizard.save()


def create_the_load(page, address, log):
    wizard = WizardPage(page, address)
    wizard.box("Name").fill("load")
    wizard.box("Command").fill(f'echo "$DUELINE_FILE" >> {log}')
    wizard.picker("Runs on").select_option("box")
    wizard.open("Launch")
    wizard.choose("When a file arrives")
    wizard.picker("Where").select_option("bank")
    wizard.box("Folder").fill("/")
    wizard.box("Settle").fill("1s")
    wizard.open("Dependencies")
    wizard.add("Add a dependency")
    wizard.step.get_by_placeholder("Type to search").fill("check")
    wizard.step.get_by_label("Blocking").check()
    wizard.save()


def add_an_operator(page, address):
    page.goto(f"{address}/users/add/")
    fill(page, Username="operator", Password=PASSWORD)
    press(page, "Save")
    press(page, "Give a role…")
    page.get_by_label("Role", exact=True).select_option(label="operator")
    press(page, "Give the role")
    page.wait_for_url(re.compile(r"/projects/\d+/$"))


def test_a_file_is_loaded_and_checked_and_an_operator_resumes_the_failed_check(
    site, page, sshd, ftp, mail_server, tmp_path
):
    ledger, log = tmp_path / "ledger.sqlite3", tmp_path / "loaded"
    with closing(sqlite3.connect(ledger)) as database:
        database.executescript("CREATE TABLE orders AS SELECT -5 AS amount")
    (ftp.root / "orders.csv").write_text("-5\n")
    address = site.serve(DUELINE_DATASOURCE_DEFAULT=f"sqlite:///{ledger}")
    site.apply(servers=[sshd.definition(), ftp.definition()])
    log_in(page, address)
    create_the_check(page, address, mail_server)
    create_the_load(page, address, log)
    add_an_operator(page, address)

    page.goto("about:blank")
    page.context.clear_cookies()
    log_in(page, address, "operator", PASSWORD)
    page.get_by_role("region", name="Needs attention").get_by_role("link", name="check").click()
    expect(page.locator("main")).to_contain_text("The output does not contain")
    with closing(sqlite3.connect(ledger)) as database:
        database.executescript("DELETE FROM orders")
    press(page, "Resume the workflow")
    page.get_by_role("dialog").get_by_role("button", name="Resume").click()
    expect(page.locator("#status")).to_contain_text("OK")

    wait_for(lambda: len(mail_server.mails) == 2)
    attached = {
        mail["subject"]: [each.get_content().split() for each in mail.iter_attachments()]
        for mail in mail_server.mails
    }
    assert attached == {"check: ERROR": [["amount", "-5"]], "check: OK": [["amount"]]}
    assert log.read_text() == "/orders.csv\n"
