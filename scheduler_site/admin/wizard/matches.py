"""How many files a watch would match, asked before it is saved."""

from dataclasses import replace

from django.utils.translation import gettext as _

from dueline import Failure
from scheduler_site.admin.wizard.launch import WatchSettings
from scheduler_site.definitions.draft import Draft
from scheduler_site.definitions.errors import Place
from scheduler_site.definitions.launch import read_watch
from scheduler_site.definitions.names import Names
from scheduler_site.definitions.shapes import as_typed
from servers.folders import Listing, list_files, name_matcher
from tasks import access
from tasks.models import Task


def matching_files(settings: WatchSettings) -> Listing:
    """Raises DefinitionError where saving would, and Failure if the folder cannot be listed."""
    editing, place = settings.editing, Place()
    project, names = editing.project, Names(editing.user)
    data = as_typed({"watch": settings.read()}, place)
    place.raise_problems()
    watch = read_watch(data, Draft(Task(project=project)), editing.draft, names, place)
    place.raise_problems()
    assert watch is not None
    matches = name_matcher(watch.pattern, watch.regex)
    if watch.server is None:
        if not access.may_use_worker_host(project):
            raise Failure(_("This project has not been granted the worker's own host."))
        return list_files(None, watch.path, matches)
    if not names.grants_server(project, watch.server.name):
        raise Failure(_("This project has not been granted this server."))
    server = watch.server.as_data()
    if watch.user:
        server = replace(server, user=watch.user, password=watch.password, private_key="")
    else:
        server = replace(server, password=watch.password or server.password)
    return list_files(server, watch.path, matches)
