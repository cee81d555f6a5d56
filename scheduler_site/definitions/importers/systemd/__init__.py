"""Imports systemd's timers."""

from scheduler_site.definitions.importers.frame import formats
from scheduler_site.definitions.importers.frame.finishing import Importer
from scheduler_site.definitions.importers.systemd.reader import read

IMPORTER = Importer(formats.SYSTEMD, read)
