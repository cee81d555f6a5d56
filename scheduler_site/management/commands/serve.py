import errno
import gc
import os
import signal
import socket
import threading
import time
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser
from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.urls import get_resolver
from waitress.server import create_server

from scheduler_site.installation import home
from scheduler_site.installation.first_administrator import create_first_administrator
from scheduler_site.installation.supervisor import Supervisor
from scheduler_site.management.arguments import add_on_stop
from scheduler_site.management.base import DuelineCommand
from tasks.errors import Refused

_EVERY_ADDRESS = ("0.0.0.0", "::")


class Command(DuelineCommand):
    help = "Serve the web app, with a worker as a separate process."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="the address (127.0.0.1)")
        parser.add_argument("--port", type=int, default=8000, help="the port (8000)")
        parser.add_argument("--demo", action="store_true", help="play a harmless night of minutes")
        parser.add_argument("--no-worker", action="store_true", help="start no worker")
        parser.add_argument("--api-only", action="store_true", help="serve no pages")
        add_on_stop(parser)

    def prepare(self, options: dict[str, Any]) -> None:
        # Take the port first, so that a second `serve` fails before it upgrades the database under
        # the first.
        self._listener = _listen(options["host"], options["port"])
        home.prepare(upgrade=True)

    def handle(self, *_: str, host: str, **options: Any) -> None:
        how_to_log_in = create_first_administrator()
        if options["api_only"]:
            settings.ROOT_URLCONF = "scheduler_site.api_only_urls"
        name = socket.gethostname() if host in _EVERY_ADDRESS else host
        name = f"[{name}]" if ":" in name else name
        settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, name]
        address = f"http://{name}:{self._listener.getsockname()[1]}"
        # The worker inherits this variable, and uses it for the links in reports.
        os.environ.setdefault("DUELINE_URL", address)
        tuning: dict[str, Any] = {"threads": 8, **settings.DUELINE_WAITRESS}
        server = create_server(get_wsgi_application(), sockets=[self._listener], **tuning)
        _load_pages()
        # Last of all, since the night's clock runs from here.
        of_demo = _start_demo(None if options["api_only"] else address) if options["demo"] else ""
        connection.close()
        notices = "\n".join(filter(None, [how_to_log_in, of_demo]))
        threading.Thread(target=server.run, name="web", daemon=True).start()
        supervisor = Supervisor(options["on_stop"])
        self._run_until_stopped(supervisor, address, notices, not options["no_worker"])

    def _run_until_stopped(
        self, supervisor: Supervisor, address: str, notices: str, with_worker: bool
    ) -> None:
        is_stopping = False

        def ask_to_stop(*_: object) -> None:
            nonlocal is_stopping
            is_stopping = True
            supervisor.ask_to_stop()

        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, ask_to_stop)
        self.stdout.write(f"Dueline is at {address}/\nIts home is {settings.DUELINE_HOME}")
        if notices:
            self.stdout.write(notices)
        self.stdout.flush()
        while not is_stopping:
            if with_worker:
                supervisor.keep_alive()
            time.sleep(0.25)
        # The pages stay up while the worker drains, so that one can see and stop what runs.
        while supervisor.is_running:
            time.sleep(0.1)


def _start_demo(address: str | None) -> str:
    """Returns what to tell the user. The web app starts with or without the demo."""
    from scheduler_site import demo

    try:
        day, told = demo.start_night(), "The demo night begins now, and takes about five minutes."
    except demo.AlreadyPlayed as refusal:
        day, told = refusal.day, str(refusal)
    except Refused as refusal:
        return f"No demo night was started. {refusal}"
    where = address + demo.day_path(day) if address else f"`dueline day --date {day}`"
    return f"{told}\nSee it on the Day: {where}"


def _load_pages() -> None:
    """Django imports the views at the first request, which would take over half a second longer."""
    get_resolver().reverse_dict  # noqa: B018
    # All that lives as long as the process, so the garbage collector need not scan it again.
    gc.freeze()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OverflowError:
        raise CommandError(f"{port} is no port. Use a number up to 65535.") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise CommandError(
                f"Port {port} is in use. Stop what uses it, or choose another with --port."
            ) from None
        raise CommandError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Check --host and --port."
        ) from None
