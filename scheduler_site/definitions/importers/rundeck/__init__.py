"""Rundeck's job exports, in YAML, JSON or XML."""

from collections.abc import Sequence

from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.frame import formats
from scheduler_site.definitions.importers.frame.finishing import Importer
from scheduler_site.definitions.importers.frame.imported import Imported
from scheduler_site.definitions.importers.frame.sources import Source
from scheduler_site.definitions.importers.rundeck import xml_export
from scheduler_site.definitions.importers.rundeck.entries import Entry
from scheduler_site.definitions.importers.rundeck.jobs import Jobs
from scheduler_site.definitions.parsing.files import DefinitionFile, Size


def read(sources: Sequence[Source], imported: Imported) -> None:
    # The aliases of all the files count together.
    size = Size()
    Jobs([entry for source in sources for entry in _jobs_in(source, size)], imported).read()


def _jobs_in(source: Source, size: Size) -> list[Entry]:
    if source.text.lstrip().startswith("<"):
        export = Entry(xml_export.jobs_in(source), source.at(1), xml_export.line_of)
    else:
        file = DefinitionFile(source.name, source.text.encode(errors="replace"), size)
        export = Entry(file.document, source.at(1), file.line_in)
    jobs = export.items()
    if not any(job.is_mapping and "sequence" in job.value for job in jobs):
        raise source.at().refusal(
            _("This holds no Rundeck job with a “sequence”. Export the jobs as YAML or XML.")
        )
    return [job.apart() for job in jobs]


IMPORTER = Importer(formats.RUNDECK, read)
