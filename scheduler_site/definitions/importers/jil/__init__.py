"""AutoSys JIL, and the calendars that `autocal_asc` exports."""

from scheduler_site.definitions.importers.frame import formats
from scheduler_site.definitions.importers.frame.finishing import Importer
from scheduler_site.definitions.importers.jil.reader import read

IMPORTER = Importer(formats.JIL, read)
