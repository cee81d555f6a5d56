from playwright.sync_api import expect

from tests.scheduler_site.admin.wizard.browsing import WizardPage
from tests.support.browser import log_in


def test_the_wizard_makes_a_transfer(site, page, end, ftps):
    target = end("local", "in")
    (ftps.root / "a.csv").write_text("1")
    site.apply(servers=[ftps.definition()])
    log_in(page, address := site.serve())
    wizard = WizardPage(page, address)
    wizard.box("Name").fill("collect")
    page.locator("[name=type][value=transfer]").check()
    wizard.box("Files").fill("/*.csv")
    wizard.picker("Source server").select_option("bank")
    wizard.box("Target folder").fill(target.path)
    wizard.picker("Once a file is delivered").select_option("move")
    wizard.button("Create task").click()
    expect(page.get_by_text("Name the folder to move the source to.").first).to_be_visible()
    wizard.box("Move it to").fill("/done")
    wizard.button("Create task").click()
    expect(page.get_by_text(f"bank:/*.csv → {target.path}, then move to /done")).to_be_visible()
    site.ended(execution := site.run("collect"))
    page.goto(f"{address}/executions/{execution}/")
    expect(page.get_by_text("[1/1] a.csv: delivered, 1 B")).to_be_visible()
    assert (target.files, (ftps.root / "done/a.csv").exists()) == ({"a.csv": b"1"}, True)
