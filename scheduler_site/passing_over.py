"""Says what a workflow passes over, alike on the pages and in the terminal."""

from django.utils.translation import gettext as _

from scheduler_site.definitions.parsing.shapes import listed
from tasks.engine.queries import PassedOver


def in_words(found: PassedOver) -> str:
    """Empty if nothing is passed over."""
    sentences = [
        (_("Inactive steps are passed over: %s."), [step.name for step in found.steps]),
        (_("Inactive servers are passed over: %s."), found.servers),
    ]
    return " ".join(text % listed(names) for text, names in sentences if names)
