"""The login for a file that a watch found. Under another, its path may lead to another file."""

from django.db.models import Exists, OuterRef

from dueline import Context, Failure, Server
from servers.borrowing import look_up
from tasks.models import Execution, Watch


def as_the_watch(server: Server, context: Context) -> Server:
    """The server with the login of the watch that found the attempt's file there, if one did."""
    watches = look_up(lambda: _finders(server, context), context.interrupted)
    logins = {watch.login_on(server) for watch in watches} or {server}
    if logins == {server}:
        return server
    if len(logins) > 1 or any(each.task.project.name != context.project for each in watches):
        raise Failure(
            f"A watch found the file under its own login on {server.name}. Only the steps of its"
            " workflow that are in its project may use that."
        )
    login = logins.pop()
    context.mask(*login.secrets)
    return login


def _finders(server: Server, context: Context) -> list[Watch]:
    """A step that is run again by itself has no workflow, but keeps its file and its due time."""
    launches = Execution.objects.filter(
        task=OuterRef("task"), file=context.file, due_at=context.due_at
    )
    watches = Watch.objects.filter(Exists(launches), server__name=server.name)
    found = list(watches.select_related("task__project"))
    own = Execution.objects.values_list("task", "root__task").get(pk=context.execution)
    return [each for each in found if each.task_id in own] or found
