"""How each format is recognised, so that a file given to the wrong importer is sent on."""

import re
from typing import NamedTuple

from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from scheduler_site.definitions.importers.frame.sources import Source

#: How much of a file's start is searched.
_START = 200_000


class Format(NamedTuple):
    #: The command that reads it.
    command: str
    #: As in "This looks like …".
    noun: str
    #: Found in a file of this format. It must take linear time.
    sign: re.Pattern[str]

    def recognises(self, source: Source) -> bool:
        return bool(self.sign.search(source.text, 0, _START))


def _format(command: str, noun: str, sign: str) -> Format:
    return Format(command, noun, re.compile(sign, re.MULTILINE))


JIL = _format(
    "import_jil",
    gettext_noop("AutoSys JIL"),
    r"(?i)(^|\*/)[ \t]*+((insert|update|delete|override)_(job|box|machine|resource|global)"
    r"|extended_calendar)[ \t]*+:|^calendar:.*+\n(description:.*+\n)?\d\d/\d\d/\d{4}",
)
RUNDECK = _format(
    "import_rundeck",
    gettext_noop("a Rundeck job export"),
    r'<joblist[\s>/]|^[ -]*+sequence:|"sequence"\s*+:\s*+\{',
)
SYSTEMD = _format(
    "import_systemd", gettext_noop("a systemd unit"), r"^[ \t]*+\[(Timer|Service|Unit)\][ \t]*+$"
)
CELERY_BEAT = _format(
    "import_celery_beat",
    gettext_noop("a dump of django-celery-beat"),
    r"""model["']?\s*+[:=]\s*+["']?django_celery_beat\.""",
)
DEFINITIONS = _format(
    "apply",
    gettext_noop("a Dueline definition file"),
    r'^(tasks:|version: *+1 *+$)|\A\s*+\{\s*+"(tasks|version)"',
)
CRONTAB = _format(
    "import_crontab",
    gettext_noop("a crontab"),
    r"^[ \t]*+(@(reboot|hourly|daily|midnight|weekly|monthly|yearly|annually)"
    r"|([\d*][\d*,/-]*+[ \t]++){3}[\w*,/-]++[ \t]++[\w*,/-]++)[ \t]++\S",
)
#: The surest signs come first: a script inside any of the others may hold a line of a crontab.
FORMATS = (CELERY_BEAT, RUNDECK, JIL, SYSTEMD, DEFINITIONS, CRONTAB)


def likely_format(source: Source) -> Format | None:
    return next((each for each in FORMATS if each.recognises(source)), None)


def refuse_other_format(source: Source, expected: Format) -> None:
    """A file with the sign of no format passes, so that its reader can say what is wrong."""
    if not expected.recognises(source) and (likely := likely_format(source)):
        raise source.at().refusal(
            _("This looks like %(likely)s, not %(expected)s. Use “dueline %(command)s”.")
            % {"likely": _(likely.noun), "expected": _(expected.noun), "command": likely.command}
        )
