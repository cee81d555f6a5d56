"""Shows a screen in each look, and says what is wrong with it."""

from typing import NamedTuple

from axe_playwright_python.base import AXE_SCRIPT

DESKTOP, PHONE = {"width": 1440, "height": 900}, {"width": 360, "height": 740}
#: Every rule that axe-core applies by default, and WCAG 2.2's size of targets.
ALL_RULES = {"rules": {"target-size": {"enabled": True}}}
COLOUR_RULES = {"runOnly": ["color-contrast", "link-in-text-block"]}
#: Dark mode changes only colours, so the other rules are asked once for each width.
LOOKS = {
    "light desktop": (DESKTOP, "light", ALL_RULES),
    "dark desktop": (DESKTOP, "dark", COLOUR_RULES),
    "dark phone": (PHONE, "dark", COLOUR_RULES),
    "light phone": (PHONE, "light", ALL_RULES),
}
LOADING = (
    ".htmx-request, .dl-chart:not([data-state]), [data-screen]:not([data-empty]), [aria-busy],"
    " html[x-cloak], #swagger-ui:not(:has(.opblock))"
)
#: A refresh would replace the elements that are being checked.
STOP_REFRESHING = """addEventListener("htmx:confirm", (event) => {
    if (event.target.hasAttribute("data-live") && !event.target.querySelector("[aria-busy]")) {
        event.preventDefault();
    }
})"""
FIND_FAULTS = """async ([scheme, rules]) => {
    // The theme reads the system's choice only when a page loads.
    document.documentElement.classList.toggle("dark", scheme === "dark");
    await document.fonts.ready;
    for (const animation of document.getAnimations()) animation.cancel();
    const { violations } = await axe.run({ ...rules, resultTypes: ["violations"] });
    const faults = violations.flatMap(({ id, nodes }) =>
        nodes.map((node) => [id, `${node.html.slice(0, 200)} ${node.failureSummary}`]));
    for (const box of document.querySelectorAll("html, dialog[open], .dl-scroll")) {
        const excess = box.scrollWidth - box.clientWidth;
        if (excess > 0) faults.push(["sideways", `${box.localName} scrolls by ${excess} pixels`]);
    }
    return faults;
}"""


class Fault(NamedTuple):
    screen: str
    look: str
    rule: str
    text: str


class Inspector:
    def __init__(self, page, ids):
        self.page, self.ids = page, ids
        self._path = None
        page.add_init_script(STOP_REFRESHING)
        page.on("dialog", lambda question: question.accept())

    def faults_of(self, screens):
        """Each fault, with the first screen and look that has it."""
        found = {}
        for screen in screens:
            self.show(screen)
            for look in LOOKS:
                for rule, text in self.faults_in(look):
                    found.setdefault((rule, text), Fault(str(screen), look, rule, text))
        return list(found.values())

    def show(self, screen):
        """A screen of the same page as the last one goes on from where that was left."""
        page, path = self.page, screen.over or screen.path
        page.set_viewport_size(DESKTOP)
        if path != self._path:
            response = page.goto(path.format_map(self.ids))
            assert response.ok or path == "/nowhere/", screen
            self._path = path
            self._wait()
        if screen.over:
            page.evaluate("document.getElementById('dialog').close()")
            address = screen.path.format_map(self.ids)
            page.evaluate("address => htmx.ajax('GET', address, '#dialog')", address)
            assert page.locator("#dialog").is_visible(), screen
        if screen.then:
            screen.then(page)
        self._wait()
        if page.evaluate("!window.axe"):
            page.evaluate(AXE_SCRIPT)

    def faults_in(self, look):
        size, scheme, rules = LOOKS[look]
        self.page.set_viewport_size(size)
        self.page.emulate_media(color_scheme=scheme)
        return self.page.evaluate(FIND_FAULTS, [scheme, rules])

    def _wait(self):
        self.page.wait_for_load_state()
        self.page.wait_for_function("loading => !document.querySelector(loading)", arg=LOADING)
