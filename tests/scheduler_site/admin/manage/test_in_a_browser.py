"""The administration pages, in Chromium."""

from playwright.sync_api import expect

from tests.support.browser import log_in


def test_a_form_follows_its_type_a_click_closes_a_day_and_tables_fit_a_phone(
    site, page, mail_server
):
    address = site.serve()
    task = {"name": "load", "command": "true", "calendar": "office"}
    site.apply(task | {"schedules": [{"cron": "0 6 * * *"}]}, calendars=[{"name": "office"}])
    log_in(page, address)

    def press(name):
        page.get_by_role("button", name=name, exact=True).click()

    page.goto(f"{address}/servers/add/")
    expect(page.get_by_label("Private key", exact=True)).to_be_visible()
    expect(page.get_by_label("Sender")).to_be_hidden()
    page.get_by_label("Type", exact=True).select_option("smtp")
    expect(page.get_by_label("Private key", exact=True)).to_be_hidden()
    page.get_by_label("Name", exact=True).fill("mail")
    for label in ("Host", "Port", "Sender"):
        page.get_by_label(label, exact=True).fill(str(mail_server.definition[label.lower()]))
    page.get_by_label("Security").select_option("none")
    press("Save and test")
    expect(page.get_by_text("Connected, without a login.")).to_be_visible()
    page.goto(f"{address}/servers/")
    page.get_by_label("Select all").check()
    press("Delete…")
    press("Delete")
    expect(page.get_by_text("Deleted: mail.")).to_be_visible()

    page.goto(f"{address}/calendars/")
    page.get_by_role("link", name="office").click()
    page.get_by_label("Next year").click()
    press("3 March")
    expect(page.get_by_role("dialog")).to_contain_text("Removed")
    page.get_by_label("Name", exact=True).fill("Audit")
    press("Add the date")
    expect(page.get_by_label("3 March, Audit")).to_be_visible()

    page.get_by_role("link", name="Country and settings").click()
    page.get_by_label("Country").select_option("DE")
    page.get_by_label("Region").select_option("BY")
    page.get_by_label("Catholic").check()
    expect(page.locator("[aria-live]", has_text="load")).to_contain_text("Removed")
    press("Save")
    expect(page.get_by_label("6 January, Epiphany")).to_be_visible()

    page.get_by_role("link", name="Import a file").click()
    file = {"name": "days.csv", "mimeType": "text/csv", "buffer": b"2027-03-04"}
    page.set_input_files("[type=file]", file)
    expect(page.locator("#edited input:disabled")).to_have_value("days.csv")

    page.set_viewport_size({"width": 390, "height": 844})
    for path in ["audit", "calendars", "projects", "roles", "users"]:
        page.goto(f"{address}/{path}/")
        expect(page.locator("tbody tr").first).to_be_visible()
        assert page.evaluate("document.querySelector('table').offsetWidth") < 390, path

    page.emulate_media(color_scheme="dark")
    page.reload()
    expect(page.locator("body")).to_have_css("color-scheme", "dark")
