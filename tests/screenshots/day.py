"""Pictures of the Day at 04:10. The web app runs in this process, whose clock stands still."""

import argparse
import os
import tempfile
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import time_machine
import waitress

from tests.screenshots.camera import IMAGES, LOOKS, shoot
from tests.support.browser import chromium
from tests.support.site import Site

EVENING = datetime(2027, 1, 4, 22, tzinfo=UTC)
NOW = datetime(2027, 1, 5, 4, 10, tzinfo=UTC)
PATHS = {"day": "/day/", "day-graph": "/day/?view=graph"}


@contextmanager
def web_app():
    from django.core.wsgi import get_wsgi_application

    server = waitress.create_server(get_wsgi_application(), host="127.0.0.1", port=0)
    threading.Thread(target=server.run, daemon=True).start()
    yield f"http://127.0.0.1:{server.effective_port}"
    server.task_dispatcher.shutdown()


def fill(clock):
    from scheduler_site.definitions.apply import apply_document
    from tasks.models import Worker
    from tasks.runtime.keeper.client import Keeper
    from tests.screenshots import batch
    from tests.support.engine import Engine

    keeper = Keeper()
    engine = Engine(keeper, "batch-1")
    apply_document({"version": 1, "projects": batch.PROJECTS, "tasks": batch.TASKS}, None)
    batch.play(engine, clock, NOW, batch.SLOW)
    # Heartbeats go by the database's clock, which does not stand still.
    Worker.objects.update(started_at=NOW.replace(year=2200), heartbeat_at=NOW.replace(year=2200))
    return engine


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.screenshots.day")
    parser.add_argument("--all", metavar="FOLDER", type=Path, help="both views, in every look")
    folder = parser.parse_args().all
    with tempfile.TemporaryDirectory() as scratch, Site(Path(scratch), echo=False) as site:
        site.environment["DUELINE_TIME_ZONE"] = "UTC"
        # The first start makes the database and its administrator.
        site.serve("--no-worker")
        os.environ.clear()
        site.adopt()
        with time_machine.travel(EVENING, tick=False) as clock:
            engine = fill(clock)
            with web_app() as address, chromium() as browser:
                for look, options in LOOKS.items() if folder else ():
                    pictures = {folder / f"{name}-{look}.png": at for name, at in PATHS.items()}
                    shoot(browser, address, pictures, **options)
                if not folder:
                    shoot(browser, address, {IMAGES / "day.png": PATHS["day"]})
            engine.keeper.close()


if __name__ == "__main__":
    main()
