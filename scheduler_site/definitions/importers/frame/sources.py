"""The files of another scheduler, as text."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

#: For all the files of one import together.
MAX_IMPORT_BYTES = 20_000_000


class Place(NamedTuple):
    file: str
    #: 0 for the file as a whole.
    line: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file

    def refusal(self, message: str) -> ValidationError:
        return ValidationError(f"{self}: {message}")


@dataclass(frozen=True)
class Source:
    name: str
    #: Without a byte-order mark, and with "\n" for every line ending.
    text: str

    def at(self, line: int = 0) -> Place:
        return Place(self.name, line)


def read_sources(files: Iterable[tuple[str, bytes]], encoding: str = "") -> list[Source]:
    """Takes each file's name and content. No further file is asked for once the limit is passed."""
    sources, size = [], 0
    for name, data in files:
        size += len(data)
        if size > MAX_IMPORT_BYTES:
            raise Place(name).refusal(
                _("The files of one import may have at most %d MB. Import them in parts.")
                % (MAX_IMPORT_BYTES // 10**6)
            )
        # A name that is not UTF-8 comes with lone surrogates, which no description could store.
        sources.append(_decoded(name.encode(errors="replace").decode(), data, encoding))
    return sources


def _decoded(name: str, data: bytes, encoding: str) -> Source:
    try:
        # Despite its module, this tells UTF-8, UTF-16 and UTF-32 apart in any text.
        text = data.decode(encoding or json.detect_encoding(data))
    except LookupError:
        raise ValidationError(_("“%s” is not a text encoding.") % encoding) from None
    except UnicodeError as error:
        raise Place(name, data.count(b"\n", 0, getattr(error, "start", 0)) + 1).refusal(
            _("This is not text in %s. Save the file as UTF-8.") % (encoding or "UTF-8")
        ) from None
    if "\0" in text:
        raise Place(name).refusal(_("This is not text. Unpack it, or save it as UTF-8."))
    return Source(name, re.sub(r"\r\n?", "\n", text.lstrip("\ufeff")))
