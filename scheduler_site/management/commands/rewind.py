from typing import Any

from scheduler_site import operations
from scheduler_site.management.base import DuelineCommand


class Command(DuelineCommand):
    help = "After the clock was wrong and has been put back, let schedules count from now again."

    def handle(self, *_: str, **options: Any) -> None:
        self.stdout.write(f"Schedules rewound: {operations.rewind_schedules(None)}")
