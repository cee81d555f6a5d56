"""What the parts that translate one unit share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from django.core.exceptions import ValidationError
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.frame.imported import Job
from scheduler_site.definitions.importers.frame.unusable import Unusable
from scheduler_site.definitions.importers.systemd.unit_files import Setting
from scheduler_site.definitions.importers.systemd.units import Unit
from scheduler_site.definitions.importers.systemd.words import Specifiers


@dataclass
class Translation:
    job: Job
    unit: Unit
    specifiers: Specifiers


def about(setting: Setting, text: str) -> str:
    # These may hold a secret, and a description is shown to those who may not see commands.
    is_hidden = setting.key.startswith(("Exec", "Environment", "SetCredential"))
    value = "" if is_hidden else setting.value
    value = value if len(value) <= 80 else Truncator(value).chars(80)
    return f"{setting.key[:80]}={value}: {text}"


@contextmanager
def essential(setting: Setting) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        text = " ".join([*error.messages, _("Correct it, and import again.")])
        raise Unusable(setting.place, about(setting, text)) from None
