"""The top level of a definition file: its version, and the keys that it may have."""

from typing import Any

from django.utils.translation import gettext as _

from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.shapes import Definition, mapping
from scheduler_site.definitions.sections import SECTIONS

VERSION = 1
MAX_TASKS = 100_000

#: The key that names an entry, for each top-level list.
IDENTIFIERS = {each.key: each.identifier for each in SECTIONS} | {"tasks": "name"}
#: Editors find the schema of a JSON file by this key.
SCHEMA_KEY = "$schema"
#: Marks a file that an importer has printed, without knowing which names are in use here.
IMPORTED_KEY = "imported"


def top_level(document: Any, place: ErrorPath) -> Definition:
    if not document:
        place.refuse(_("The file is empty. It starts with “version: 1”, and lists “tasks”."))
        return {}
    if isinstance(document, dict):
        document = {
            key: value for key, value in document.items() if key != SCHEMA_KEY and value is not None
        }
    keys = ["version", IMPORTED_KEY, "tasks", *(each.key for each in SECTIONS)]
    data = mapping(document, keys, place) or {}
    if data.get("version", str(VERSION)) != str(VERSION):
        place.at("version").refuse(_("This Dueline reads version %d only.") % VERSION)
    return data
