"""The top-level lists of a definition file other than `tasks`."""

from typing import Any

from django.db.models import Model

from scheduler_site.definitions.parsing.shapes import Definition
from scheduler_site.definitions.sections.base import Section
from scheduler_site.definitions.sections.calendars import Calendars
from scheduler_site.definitions.sections.maintains import Maintains
from scheduler_site.definitions.sections.pools import Pools
from scheduler_site.definitions.sections.projects import Projects
from scheduler_site.definitions.sections.properties import Properties
from scheduler_site.definitions.sections.servers import Servers

#: In the order of reading, since an entry may refer to those of earlier sections.
SECTIONS: tuple[Section[Any], ...] = (
    Calendars(),
    Servers(),
    Properties(),
    Maintains(),
    Pools(),
    Projects(),
)


def section_of(instance: Model) -> Section[Any]:
    return next(section for section in SECTIONS if isinstance(instance, section.model))


def entry_definition(instance: Model) -> Definition:
    """A calendar, server, property, SQL maintain, pool or project, as `export` gives it."""
    section = section_of(instance)
    return section.definition(section.load(instance))
