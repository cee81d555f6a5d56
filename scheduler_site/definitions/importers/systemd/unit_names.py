"""Names such as `dump@main.timer`, and the files that a unit of that name is made of."""

import re
from typing import NamedTuple

_NAME = re.compile(r"([^@/\0]{1,255})(?:@([^/\0]{0,255}))?\.(timer|service)")


class UnitName(NamedTuple):
    prefix: str
    #: Empty for a template, and None for a unit that has nothing to do with one.
    instance: str | None
    kind: str

    def __str__(self) -> str:
        return f"{self.stem}.{self.kind}"

    @property
    def stem(self) -> str:
        return self.prefix if self.instance is None else f"{self.prefix}@{self.instance}"

    @property
    def is_template(self) -> bool:
        return self.instance == ""

    @property
    def file_names(self) -> list[str]:
        """Its own file counts if there is one, else its template's."""
        return [str(self), *([str(self._replace(instance=""))] if self.instance else [])]

    @property
    def drop_in_folders(self) -> list[str]:
        """Of two drop-ins with one name, that in the earlier folder counts."""
        dashes = [at for at, letter in enumerate(self.prefix[:-1]) if at and letter == "-"]
        families = [f"{self.prefix[: at + 1]}.{self.kind}" for at in reversed(dashes)]
        return [f"{name}.d" for name in (*self.file_names, *families, self.kind)]

    def service(self, named: str = "") -> "UnitName | None":
        """What this timer starts, given its `Unit=`. None if that is no service."""
        service = parse_unit_name(named) if named else self._replace(kind="service")
        if not service or service.kind != "service":
            return None
        if service.is_template and not self.is_template:
            return service._replace(instance=self.instance or self.prefix)
        return service


def parse_unit_name(text: str) -> UnitName | None:
    match = _NAME.fullmatch(text)
    return UnitName(match[1], match[2], match[3]) if match else None


def unescaped(text: str) -> str:
    """Undoes `systemd-escape`."""
    escaped = text.replace("-", "/").encode()
    data = re.sub(rb"\\x(?!00)([0-9a-fA-F]{2})", lambda code: bytes([int(code[1], 16)]), escaped)
    return data.decode(errors="replace")
