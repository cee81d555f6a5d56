"""The `maintain` task type: a named operation in Python or SQL, here or in an application."""

from dataclasses import replace
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _

from dueline import Context, Failure, Outcome, Server
from dueline.action import HIDDEN, Settings
from dueline.messages import unpack_answer
from servers.borrowing import borrowed_connection
from tasks import access
from tasks.actions.maintains import catalog, datasources, pool, statements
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
    server_types = ("app",)
    maintain_name_field = "name"
    # Administrators write the code, and grant it by name.
    needs_host_grant = False
    outlives_on_server = False

    def run(self, settings: Settings, context: Context) -> Outcome:
        name = settings["name"]
        with borrowed_connection():
            project = Project.objects.filter(name=context.project).first()
            stored = [] if context.server else catalog.stored_as(name)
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
            alias = datasources.resolve(alias)
            outcome = _run_here(name, catalog.find(name, stored), project, alias, context)
        _hide_unknown_name(outcome.detail, context)
        return outcome

    def rejoin(self, settings: Settings, context: Context) -> Outcome:
        work: Any = context.host
        outcome = unpack_answer(work.attach_call(context.output, context.interrupted), context)
        _hide_unknown_name(outcome.detail, context)
        return outcome

    def summary(self, settings: Settings) -> str:
        return str(settings["name"])


def _run_here(
    name: str, maintain: catalog.Local, project: Project, alias: str, context: Context
) -> Outcome:
    context = replace(context, database=alias)
    refusal = datasources.refusal(project, alias)
    # A Python maintain may need no database, so the default one is refused only when it is used.
    if refusal and (alias != datasources.DEFAULT or isinstance(maintain, SqlMaintain)):
        raise Failure(refusal)
    if isinstance(maintain, SqlMaintain):
        try:
            statements.parse(maintain.sql)
        except ValidationError as error:
            raise Failure(" ".join(error.messages)) from None
        arguments = {
            "sql": maintain.sql,
            "read_only": datasources.is_own(alias),
            "escape_formulas": not maintain.raw_cells,
            "outputs": list(context.output_names),
        }
        return pool.call("tasks.actions.maintains.sql:run_sql", arguments, context)
    arguments = {"source": maintain.source, "module": maintain.module, "name": name}
    return pool.call("dueline.maintains:run_maintain", arguments, context, refusal)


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
