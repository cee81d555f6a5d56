"""Names that Dueline accepts, as close to another scheduler's as they can be."""

import re
from collections import Counter

from scheduler_site.definitions.parsing.fields import MAX_NAME

#: Control characters, and what parts the segments of a URL or the entries of a typed list.
_REFUSED = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff/,]+")
_ROOM_FOR_A_NUMBER = 8


def acceptable(name: str) -> str:
    name = _REFUSED.sub("-", name.strip())[:MAX_NAME].strip()
    return name if name.strip(".") else "unnamed"


class UniqueNames:
    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._repeats = Counter[str]()

    def take(self, wanted: str) -> str:
        """The name itself if it is acceptable and free; else such as `backup-2`."""
        name = acceptable(wanted)
        stem = name[: MAX_NAME - _ROOM_FOR_A_NUMBER]
        while name in self._taken:
            self._repeats[stem] += 1
            name = f"{stem}-{self._repeats[stem] + 1}"
        self._taken.add(name)
        return name
