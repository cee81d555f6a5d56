"""What Dueline is for, done as an operator does it: in a browser, against a real SSH server."""

import re

from playwright.sync_api import expect

from tests.scheduler_site.admin.wizard.browsing import WizardPage
from tests.support.browser import log_in


def held_until(gate, first_line):
    """A command that cannot end before the test has seen its first line."""
    return f"echo {first_line}; until [ -e '{gate}' ]; do sleep 0.1; done; echo released"


def watch_the_output(page, gate, first_line):
    page.wait_for_url(re.compile(r"/executions/\d+/"))
    output, status = page.get_by_role("region", name="Output"), page.locator("#status")
    expect(output).to_contain_text(first_line)
    expect(status).to_contain_text("Running")
    expect(output).not_to_contain_text("released")
    gate.touch()
    expect(output).to_contain_text("released")
    expect(status).to_contain_text("OK")


def test_an_ssh_task_runs_by_itself_and_a_manual_one_through_its_dialog(site, page, sshd, tmp_path):
    address = site.serve()
    log_in(page, address)

    page.get_by_role("link", name="Servers").click()
    page.get_by_role("link", name="New server").first.click()
    for name in ("name", "host", "port", "user", "private_key"):
        page.fill(f"main [name={name}]", str(sshd.definition()[name]))
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_role("button", name="Test connection").click()
    expect(page.locator("#main")).to_contain_text(f"Logged in as {sshd.user}")

    wizard = WizardPage(page, address)
    wizard.box("Name").fill("tick")
    wizard.box("Command").fill(held_until(tmp_path / "tick", 'over port "${SSH_CONNECTION##* }"'))
    wizard.picker("Runs on").select_option("box")
    wizard.open("Launch")
    wizard.choose("On a schedule")
    wizard.choose("Cron")
    wizard.box("Cron expression").fill("*/5 * * * * *")
    expect(wizard.step).to_contain_text("Every 5 seconds")
    wizard.save()
    page.locator("#executions tr", has_text="Running").get_by_role("link").first.click()
    watch_the_output(page, tmp_path / "tick", f"over port {sshd.port}")

    wizard = WizardPage(page, address)
    wizard.box("Name").fill("greet")
    wizard.box("Command").fill(held_until(tmp_path / "greet", '"hello, $region"'))
    wizard.button("Next").click()
    wizard.add("Add a parameter")
    wizard.box("Name").fill("region")
    wizard.picker("Source").select_option("Variable")
    wizard.box("Value").fill("north")
    wizard.save()
    page.get_by_role("button", name="Start", exact=True).click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_label("region")).to_have_value("north")
    dialog.get_by_label("region").fill("south")
    dialog.get_by_role("button", name="Launch").click()
    watch_the_output(page, tmp_path / "greet", "hello, south")
