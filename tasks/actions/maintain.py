"""The `maintain` task type: a named operation in Python or SQL, here or in an application."""

from dataclasses import replace
from typing import Any

from django import forms
from django.conf import settings as django_settings
from django.utils.translation import gettext_lazy as _

from dueline import Context, Failure, Outcome, Server
from dueline.action import HIDDEN, Settings
from dueline.messages import unpack_answer
from servers import models
from servers.borrowing import look_up
from servers.databases import urls
from tasks import access
from tasks.actions.maintains import catalog, datasources, pool
from tasks.actions.outliving import OutlivingAction
from tasks.models import Project, SqlMaintain

#: Added to the settings of an approved attempt: the statements that were approved, if any.
APPROVED_SQL = "approved_sql"


class MaintainForm(forms.Form):
    name = forms.CharField(label=_("Maintain"), max_length=200)


class MaintainAction(OutlivingAction):
    label = _("Maintain")
    description = _("A named operation: a Python function, or SQL statements kept in Dueline.")
    form = MaintainForm
    server_types = ("app", "database")
    maintain_name_field = "name"
    # Administrators write the code, and grant it by name.
    needs_host_grant = False
    outlives_on_server = False

    def run(self, settings: Settings, context: Context) -> Outcome:
        name = settings["name"]
        project, stored, servers = look_up(
            lambda: (
                Project.objects.filter(name=context.project).first(),
                [] if context.server else catalog.stored_as(name),
                [] if context.server else datasources.stored_servers(),
            ),
            context.interrupted,
        )
        sql = "".join(row.sql for row in stored)
        if settings.get(APPROVED_SQL, sql) != sql:
            raise Failure("Its SQL has changed since it was approved. Nothing was run.")
        if project is None:
            raise Failure(f"There is no project named “{context.project}”.")
        if not access.is_granted(project, "maintains", name):
            failure = Failure(access.not_granted(project, "maintains", name))
            failure.without_settings = access.not_granted(project, "maintains", HIDDEN)
            raise failure
        alias = datasources.requested(context.parameters)
        if context.server:
            outcome = _run_in_application(context.server, name, project, alias, context)
        else:
            server = _database_server(settings, alias, servers)
            alias = server.name.lower() if server else datasources.resolve(alias)
            maintain, context = catalog.find(name, stored), replace(context, database=alias)
            outcome = _run_here(name, maintain, project, server, context)
        _hide_unknown_name(outcome.detail, context)
        return outcome

    def rejoin(self, settings: Settings, context: Context) -> Outcome:
        work: Any = context.host
        outcome = unpack_answer(work.attach_call(context.output, context.interrupted), context)
        _hide_unknown_name(outcome.detail, context)
        return outcome

    def summary(self, settings: Settings) -> str:
        return str(settings["name"])


def _database_server(
    settings: Settings, alias: str, servers: list[models.Server]
) -> models.Server | None:
    """The task's own, else the one that the alias means."""
    if (pk := settings.get(datasources.SERVER_SETTING)) is None:
        return datasources.server_for(alias, servers)
    server = next((each for each in servers if each.pk == pk), None)
    if server is None:
        raise Failure("Its database server has been deleted or changed. Nothing was run.")
    if alias.lower() not in (datasources.DEFAULT, server.name.lower()):
        raise Failure(
            f"{django_settings.DUELINE_DATABASE_PARAMETER} names “{alias}”, but the task has the"
            f" server {server}. Nothing was run."
        )
    return server


def _run_here(
    name: str,
    maintain: catalog.Local,
    project: Project,
    server: models.Server | None,
    context: Context,
) -> Outcome:
    database, refusal = None, ""
    try:
        database = _open_to(project, server, context)
    except Failure as failure:
        # A Python maintain may need no database, so the default is refused only when it is used.
        if context.database != datasources.DEFAULT or isinstance(maintain, SqlMaintain):
            raise
        refusal = str(failure)
    if isinstance(maintain, SqlMaintain):
        urls.require_driver(database or datasources.databases()[context.database])
        function = "tasks.actions.maintains.sql:run_sql"
        arguments = {
            "sql": maintain.sql,
            "read_only": not server and datasources.is_own(context.database),
            "escape_formulas": not maintain.raw_cells,
            "outputs": list(context.output_names),
            "atomic": maintain.transaction,
        }
    else:
        function = "dueline.maintains:run_maintain"
        arguments = {"source": maintain.source, "module": maintain.module, "name": name}
    return pool.call(function, arguments, context, refusal, database=database)


def _open_to(
    project: Project, server: models.Server | None, context: Context
) -> urls.Database | None:
    """A server's settings; the child has those of the other datasources. Raises if refused."""
    if server is None:
        if refusal := datasources.refusal(project, context.database):
            raise Failure(refusal)
        return None
    if refusal := look_up(lambda: datasources.server_refusal(project, server), context.interrupted):
        raise Failure(refusal)
    login = server.as_data()
    database = urls.database_of(login)
    context.mask(*login.secrets, *urls.passwords_in(database))
    return database


def _run_in_application(
    server: Server, name: str, project: Project, alias: str, context: Context
) -> Outcome:
    from dueline.callback.remote import run_remotely

    # The grant of the server covers the application's default database.
    if alias != datasources.DEFAULT and (refusal := datasources.grant_refusal(project, alias)):
        raise Failure(refusal)
    try:
        return run_remotely(server, name, replace(context, database=alias))
    except Failure as failure:
        _hide_unknown_name(str(failure), context)
        raise


def _hide_unknown_name(answer: str, context: Context) -> None:
    """Another process answers in bare text, so its refusal of a name is known by its words."""
    _start, words, name = answer.partition("no public maintain named ")
    if words:
        context.quoting(words, name.removesuffix("."))
