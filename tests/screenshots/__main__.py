"""Pictures of the demo night as it really runs, once its failure has put a deadline at risk."""

import argparse
import re
import tempfile
from pathlib import Path

from tests.screenshots.camera import IMAGES, LOOKS, shoot
from tests.support.browser import chromium
from tests.support.demo import Operator
from tests.support.site import Site

IN_THE_MANUAL = ["day", "execution"]
LISTS = [
    *("tasks", "history", "forecast", "inbox", "workers", "servers", "calendars", "pools"),
    *("projects", "tokens", "settings", "system-jobs", "properties", "maintains", "roles"),
    *("users", "groups", "audit", "outbox"),
]
WIZARD_STEPS = ["basics", "parameters", "launch", "dependencies", "reports"]


def play(site):
    """Returns the site's address, and each screen's path by its name."""
    address = site.serve("--demo")
    day = re.search(r"\?date=([\d-]+)", site.processes[0].wait_for("?date=").output)[1]
    operator = Operator(address, site.command("token", "admin").stdout)
    _, failed = operator.once(day, "demo-count-cash", state="failed")
    operator.once(day, "demo-load-statement", state="done")
    return address, {
        "day": f"/day/?date={day}",
        "day-graph": f"/day/?date={day}&view=graph",
        "dashboard": "/",
        "execution": f"/executions/{failed}/",
        "resume": f"/executions/{failed}/resume/",
        "task": "/tasks/2/",
        **{name: f"/{name}/" for name in LISTS},
        **{f"wizard-{step}": f"/tasks/2/edit/#{step}" for step in WIZARD_STEPS},
    }


def main():
    parser = argparse.ArgumentParser(prog="scripts/screenshots")
    parser.add_argument("--all", metavar="FOLDER", type=Path, help="more screens, in every look")
    folder = parser.parse_args().all
    with (
        tempfile.TemporaryDirectory(prefix="dueline-") as scratch,
        Site(Path(scratch), echo=False) as site,
        chromium() as browser,
    ):
        address, paths = play(site)
        for look, options in LOOKS.items() if folder else ():
            pictures = {folder / f"{name}-{look}.png": path for name, path in paths.items()}
            shoot(browser, address, pictures, **options)
        if not folder:
            pictures = {IMAGES / f"{name}.png": paths[name] for name in IN_THE_MANUAL}
            shoot(browser, address, pictures)


if __name__ == "__main__":
    main()
