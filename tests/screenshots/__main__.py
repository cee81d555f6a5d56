"""Pictures of the screens, taken of a real site with a real worker."""

import argparse
import os
import tempfile
from pathlib import Path

from tests.screenshots.camera import IMAGES, LOOKS, shoot
from tests.support.browser import chromium
from tests.support.site import Site

ADMINISTRATION = [
    *("workers", "servers", "calendars", "projects", "tokens", "settings", "system-jobs"),
    *("properties", "maintains", "roles", "users", "groups", "audit", "outbox"),
]
#: Each step of the wizard, and a task that has something in it.
STEPS = {
    "basics": "backup-database",
    "parameters": "shop-reconcile-till",
    "launch": "send-newsletter",
    "dependencies": "shop-load-order",
    "reports": "shop-nightly",
}


def prepare(site):
    """Returns the site's address, and each screen's path by its name."""
    address = site.serve("--no-worker")
    os.environ.clear()
    site.adopt()
    from tasks.models import Execution, Task
    from tests.screenshots.sample import fill

    fill()
    site.worker("--name", "batch-1")
    batch = site.ended(site.run("shop-nightly"))["id"]
    running = site.run("backup-database")
    site.run("backup-database")
    step = Execution.objects.get(root=batch, task__name="shop-reconcile-till").pk
    task = dict(Task.objects.values_list("name", "pk"))
    return address, {
        "dashboard": "/",
        "execution": f"/executions/{step}/",
        "workflow": f"/executions/{batch}/",
        "running": f"/executions/{running}/",
        "resume": f"/executions/{batch}/resume/",
        "tasks": "/tasks/",
        "group": f"/tasks/{task['shop-nightly']}/",
        "task": f"/tasks/{task['sync-catalogue']}/",
        "history": "/history/",
        "forecast": "/forecast/",
        "week": "/forecast/?span=week",
        "inbox": "/inbox/",
        "calendar": "/calendars/1/",
        "server": "/servers/1/",
        "project": "/projects/1/",
        "user": "/users/1/",
        "crontab": "/import/crontab/",
        "maintain": "/maintains/add/",
        "password": "/password_change/",
        **{name: f"/{name}/" for name in ADMINISTRATION},
        **{f"wizard-{step}": f"/tasks/{task[name]}/edit/#{step}" for step, name in STEPS.items()},
    }


def main():
    parser = argparse.ArgumentParser(prog="scripts/screenshots")
    parser.add_argument("--all", metavar="FOLDER", type=Path, help="every screen, in every look")
    folder = parser.parse_args().all
    with tempfile.TemporaryDirectory() as scratch, Site(Path(scratch)) as site:
        address, paths = prepare(site)
        with chromium() as browser:
            for look, options in LOOKS.items() if folder else ():
                pictures = {folder / f"{name}-{look}.png": path for name, path in paths.items()}
                shoot(browser, address, pictures, **options)
            if not folder:
                pictures = {
                    IMAGES / f"{name}.png": paths[name] for name in ("dashboard", "execution")
                }
                shoot(browser, address, pictures)


if __name__ == "__main__":
    main()
