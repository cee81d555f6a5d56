"""Imports the periodic tasks of django-celery-beat."""

from scheduler_site.definitions.importers.celery_beat.reader import read
from scheduler_site.definitions.importers.frame import formats
from scheduler_site.definitions.importers.frame.finishing import Importer

IMPORTER = Importer(formats.CELERY_BEAT, read)
