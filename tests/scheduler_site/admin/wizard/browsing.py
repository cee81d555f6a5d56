"""The wizard in Chromium, by the words that it shows."""

import re


class WizardPage:
    def __init__(self, page, address, path="/tasks/add/"):
        self.page = page
        page.goto(address + path)

    @property
    def step(self):
        return self.page.get_by_role("tabpanel")

    def field(self, label):
        return self.step.get_by_label(label, exact=True).filter(visible=True)

    def box(self, label):
        return self.step.get_by_role("textbox", name=label, exact=True)

    def picker(self, label):
        return self.step.get_by_role("combobox", name=label, exact=True)

    def choose(self, label):
        self.step.get_by_role("radio", name=label, exact=True).check()

    def button(self, label):
        return self.page.get_by_role("button", name=label, exact=True)

    def open(self, step):
        self.page.get_by_role("tab", name=step).click()

    def add(self, label):
        """Press the button, and wait for the row that it adds."""
        rows = self.step.locator(".wz-row")
        count = rows.count()
        self.button(label).click()
        rows.nth(count).wait_for(state="attached")

    def save(self, label="Create task"):
        self.button(label).click()
        self.wait_for_the_task()

    def wait_for_the_task(self):
        self.page.wait_for_url(re.compile(r"/tasks/\d+/$"))
