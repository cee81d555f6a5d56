"""Listing a folder: on the worker's host, or over SFTP, FTP or FTPS."""

import fnmatch
import re
from collections.abc import Callable

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from dueline import Failure, Server
from servers.folders import local
from servers.folders.listing import Collector, FileInfo, Listing

__all__ = ["FileInfo", "Listing", "list_files", "name_matcher"]


def list_files(server: Server | None, path: str, matches: Callable[[str], bool]) -> Listing:
    """The matching regular files, links followed. A listing is whole, or it is a Failure."""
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
    """Matches whole names, in their letter case. With neither, every name matches."""
    if pattern and regex:
        raise ValidationError({"regex": _("Give a pattern or a regular expression, not both.")})
    if "/" in pattern:
        raise ValidationError({"pattern": _("A pattern is for names: the folder goes in path.")})
    if pattern:
        # As in a shell, which keeps out the hidden files of an upload in progress.
        regex = ("" if pattern.startswith(".") else r"(?!\.)") + fnmatch.translate(pattern)
    try:
        compiled = re.compile(regex or "(?s).*")
    except (re.error, OverflowError, RecursionError) as error:
        message = _("This is not a regular expression: %(cause)s.") % {"cause": error}
        raise ValidationError({"regex": message}) from None
    return lambda name: compiled.fullmatch(name) is not None
