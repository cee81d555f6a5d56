"""Taking pictures of pages."""

from pathlib import Path

from tests.support.browser import log_in, watched_page

IMAGES = Path(__file__).parents[2] / "docs" / "images"
LOOKS = {
    "light": {},
    "dark": {"color_scheme": "dark"},
    "phone": {"viewport": {"width": 390, "height": 844}},
}


def shoot(browser, address, pictures, **options):
    page, faults = watched_page(browser, **options)
    log_in(page, address)
    for file, path in pictures.items():
        page.goto(address + path)
        page.wait_for_selector(
            ".dl-chart:not([data-state]), [data-screen]:not([data-empty]), [aria-busy]",
            state="detached",
        )
        page.evaluate("document.fonts.ready")
        # The window grows to the page, so that the sidebar does too.
        size = page.viewport_size
        page.set_viewport_size(size | {"height": page.evaluate("document.body.scrollHeight")})
        page.screenshot(path=file)
        page.set_viewport_size(size)
        print(file)
    page.close()
    if faults:
        raise SystemExit("\n".join(faults))
