"""The public maintains that a task can name. Their code is never imported into this process."""

import time
from collections import defaultdict
from dataclasses import dataclass, field

from django.core.exceptions import ValidationError

from dueline import Failure, Server
from dueline.action import HIDDEN
from dueline.maintains import MaintainInfo
from dueline.signatures import MaintainParameter
from servers import models
from tasks.actions.maintains.scan import PythonMaintain, Scan, scans
from tasks.actions.maintains.statements import parameter_names
from tasks.models import SqlMaintain

__all__ = ["Catalog", "MaintainInfo", "MaintainParameter", "available", "find", "python_names"]

#: How long an application's list, or its failure to give one, is remembered.
REMOTE_SECONDS = 10


@dataclass(frozen=True)
class Catalog:
    maintains: dict[str, MaintainInfo] = field(default_factory=dict)
    #: Sentences on what could not be listed.
    problems: list[str] = field(default_factory=list)


Local = PythonMaintain | SqlMaintain

_remote: dict[Server, tuple[float, Catalog]] = {}


def available(server: Server | None = None) -> Catalog:
    """The maintains of an application server, or without a server Dueline's own."""
    if server:
        return _of_application(server)
    found = scans(retry=True)
    catalog = Catalog(problems=[scan.problem for scan in found if scan.problem])
    by_name = _by_name(found, list(SqlMaintain.objects.filter(public=True)))
    for name, namesakes in sorted(by_name.items()):
        if len(namesakes) > 1:
            catalog.problems.append(str(_ambiguity(name, namesakes)))
            continue
        try:
            catalog.maintains[name] = _info(namesakes[0])
        except ValidationError as error:
            catalog.problems.append(f"{name}: {' '.join(error.messages)}")
    return catalog


def of_server(application: models.Server) -> Catalog:
    try:
        return available(application.as_data())
    except Failure as failure:
        return Catalog(problems=[str(failure)])


def stored_as(name: str) -> list[SqlMaintain]:
    return list(SqlMaintain.objects.filter(public=True, name=name))


def find(name: str, stored: list[SqlMaintain]) -> Local:
    """The one public maintain of this name among these and the worker's, or a Failure."""
    namesakes = _by_name(scans(retry=False), stored)[name]
    if not namesakes:
        found = scans(retry=True)
        namesakes = _by_name(found, stored)[name]
        if not namesakes:
            problems = (scan.problem for scan in found if scan.problem)
            failure = Failure(" ".join([f"There is no public maintain named {name}.", *problems]))
            # The problems are left out too, since they name the files that maintains are in.
            failure.without_settings = f"There is no public maintain named {HIDDEN}."
            raise failure
    if len(namesakes) > 1:
        raise _ambiguity(name, namesakes)
    return namesakes[0]


def python_names() -> set[str]:
    return set(_by_name(scans(retry=False), []))


def _by_name(found: list[Scan], stored: list[SqlMaintain]) -> dict[str, list[Local]]:
    by_name: dict[str, list[Local]] = defaultdict(list)
    listed_by: dict[tuple[str, str], str] = {}
    for each in (each for scan in found for each in scan.maintains):
        # Two entry points of one package can both lead to a maintain.
        if listed_by.setdefault((each.module, each.info.name), each.source) == each.source:
            by_name[each.info.name].append(each)
    for row in stored:
        by_name[row.name].append(row)
    return by_name


def _info(maintain: Local) -> MaintainInfo:
    if isinstance(maintain, PythonMaintain):
        return maintain.info
    parameters = [MaintainParameter(name) for name in parameter_names(maintain.sql)]
    return MaintainInfo(maintain.name, maintain.description, "sql", parameters)


def _ambiguity(name: str, namesakes: list[Local]) -> Failure:
    places = [each.place if isinstance(each, PythonMaintain) else "SQL" for each in namesakes]
    advice = f" is defined in {' and in '.join(places)}. Rename or remove one."
    return Failure.quoting("The maintain ", name, advice)


def _of_application(server: Server) -> Catalog:
    from dueline.callback.remote import list_maintains

    expires, catalog = _remote.get(server, (0, Catalog()))
    if time.monotonic() >= expires:
        try:
            catalog = Catalog({info.name: info for info in list_maintains(server)})
        except Failure as failure:
            catalog = Catalog(problems=[str(failure)])
        _remote[server] = (time.monotonic() + REMOTE_SECONDS, catalog)
    return catalog
