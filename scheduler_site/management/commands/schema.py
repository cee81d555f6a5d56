import json
from typing import Any

from scheduler_site.definitions.schema.document import definition_schema
from scheduler_site.management.base import DuelineCommand


class Command(DuelineCommand):
    help = "Print the JSON Schema of a definition file, for editors."

    def prepare(self, options: dict[str, Any]) -> None:
        """Skip preparing the home: this command only prints."""

    def handle(self, *_: Any, **options: Any) -> None:
        self.stdout.write(json.dumps(definition_schema(), indent=2, ensure_ascii=False))
