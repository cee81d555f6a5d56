from typing import Any

from django.core.management import CommandParser

from scheduler_site.management import arguments
from scheduler_site.management.base import DuelineCommand
from scheduler_site.operations.pings import ping_url, renew_ping_url

#: Where `dueline serve` listens unless it is told otherwise.
_DEFAULT_ORIGIN = "http://127.0.0.1:8000"


class Command(DuelineCommand):
    help = "Print the secret address that an outside job pings."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("task", metavar="TASK", type=arguments.typed)
        parser.add_argument("--renew", action="store_true", help="replace it with a new one")

    def handle(self, *_: str, **options: Any) -> None:
        task = arguments.task_named(options["task"])
        if options["renew"]:
            renew_ping_url(None, task)
        self.stdout.write(ping_url(None, task, _DEFAULT_ORIGIN))
