"""Listing a folder: on the worker's host, or over SFTP, FTP or FTPS."""

import fnmatch
import re
import uuid
from collections.abc import Callable

import regex as expressions
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from dueline import Failure, Server
from servers.folders import local
from servers.folders.listing import Collector, FileInfo, Listing, MissingFolder

__all__ = ["FileInfo", "Listing", "MissingFolder", "list_files", "name_matcher", "temporary_name"]

#: The time limit for matching one name. Python's own `re` has no limit, and would hold up every
#: thread of the worker.
MATCH_SECONDS = 1

_TEMPORARY_NAME = re.compile(r"\.dueline-[0-9a-f]{32}\.part")


def temporary_name() -> str:
    """For a file that is still being written. No pattern matches it."""
    return f".dueline-{uuid.uuid4().hex}.part"


def list_files(server: Server | None, path: str, matches: Callable[[str], bool]) -> Listing:
    """The matching regular files, following links. Raises Failure rather than list only a part."""
    collector = Collector(path, matches, server.encoding if server else "utf-8")
    if server is None:
        local.collect(path, collector)
    elif server.type == "ssh":
        from servers.folders import sftp

        sftp.collect(server, path, collector)
    elif server.type in ("ftp", "ftps"):
        from servers.folders import ftp

        ftp.collect(server, path, collector)
    else:
        raise Failure(f"The server {server.name} has no folders.")
    return collector.listing()


def name_matcher(pattern: str, regex: str) -> Callable[[str], bool]:
    """A case-sensitive test of whole names. With neither pattern nor regex, every name matches."""
    if pattern and regex:
        raise ValidationError({"regex": _("Give a pattern or a regular expression, not both.")})
    if "/" in pattern:
        raise ValidationError({"pattern": _("A pattern is for names: the folder goes in path.")})
    if pattern:
        # As in a shell, a wildcard skips hidden files, such as those of an upload in progress.
        regex = ("" if pattern.startswith(".") else r"(?!\.)") + fnmatch.translate(pattern)
    try:
        compiled = expressions.compile(regex or "(?s).*")
    except (expressions.error, OverflowError, RecursionError) as error:
        message = _("This is not a regular expression: %(cause)s.") % {"cause": error}
        raise ValidationError({"regex": message}) from None

    def matches(name: str) -> bool:
        if _TEMPORARY_NAME.match(name):
            return False
        try:
            return compiled.fullmatch(name, timeout=MATCH_SECONDS, concurrent=True) is not None
        except TimeoutError:
            raise Failure(f"The expression takes too long on the name {name[:100]}.") from None

    return matches
