"""A folder on the worker's host."""

import os
import stat

from servers.folders.listing import Collector


def collect(path: str, collector: Collector) -> None:
    try:
        with os.scandir(os.fsencode(os.path.expanduser(path))) as entries:  # noqa: PTH111
            for entry in entries:
                collector.count()
                if name := collector.wanted(entry.name):
                    _add(entry, name, collector)
    except OSError as error:
        raise collector.failure(error.strerror, isinstance(error, FileNotFoundError)) from None
    except ValueError as error:
        raise collector.failure(error) from None


def _add(entry: os.DirEntry[bytes], name: str, collector: Collector) -> None:
    try:
        facts = entry.stat()
    except OSError as error:
        if entry.is_symlink():
            collector.note(entry.name, "the link leads to no file")
        elif not isinstance(error, FileNotFoundError):
            raise
    else:
        if stat.S_ISREG(facts.st_mode):
            collector.add(name, facts.st_size, facts.st_mtime)
