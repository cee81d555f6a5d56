"""Finds which of a folder's awaited files a name matches, without trying each pattern in turn."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache

from servers.folders import name_matcher

#: The part of a glob before its first wildcard. `[*]` is how a value's own `*` is written.
_LITERAL_START = re.compile(r"(?:[^*?[]|\[[*?[]\])*")
_ESCAPED = re.compile(r"\[(.)\]")


class Patterns:
    def __init__(self, patterns: Iterable[str]) -> None:
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._by_start: dict[str, list[str]] = defaultdict(list)
        for pattern in set(patterns):
            start = _LITERAL_START.match(pattern)
            assert start
            index = self._by_name if start[0] == pattern else self._by_start
            index[_ESCAPED.sub(r"\1", start[0])].append(pattern)
        self._lengths = {len(start) for start in self._by_start}
        self._matcher: Callable[[str], Callable[[str], bool]] = cache(
            lambda pattern: name_matcher(pattern, "")
        )

    def matching(self, name: str) -> list[str]:
        starts = {name[:length] for length in self._lengths}
        globs = [pattern for start in starts for pattern in self._by_start.get(start, ())]
        return [*self._by_name.get(name, ()), *(g for g in globs if self._matcher(g)(name))]
