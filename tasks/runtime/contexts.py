"""Makes the context that an attempt's conditions and action are given."""

from collections.abc import Callable
from datetime import datetime

from dueline import Context, Failure
from dueline.host import Host, Server
from dueline.output import Output
from dueline.signatures import as_text
from tasks import placeholders
from tasks.runtime.keeper.client import AttemptGuard
from tasks.runtime.keeper.local import LocalHost
from tasks.runtime.resolution import Values
from tasks.runtime.spec import ClaimedAttempt, RunSpec


def context_for(
    execution: ClaimedAttempt,
    spec: RunSpec,
    due_at: datetime,
    values: Values,
    output: Output,
    interrupted: Callable[[], bool],
    guard: AttemptGuard,
) -> Context:
    task = spec.task
    for each in (spec.server, *spec.named_servers.values()):
        if each and each.refusal:
            raise Failure(each.refusal)
    server = spec.server.connection if spec.server else None
    built_in = placeholders.built_in(
        task.name, execution.pk, due_at, execution.business_date, execution.file
    )
    environment = values.texts | values.formatted
    environment.update((name, as_text(value)) for name, value in built_in.items())
    return Context(
        task=task.name,
        project=task.project,
        execution=execution.pk,
        attempt=execution.attempt,
        due_at=due_at,
        file=execution.file or None,
        user=spec.run_as,
        parameters=values.typed,
        secret_names=frozenset(values.secrets),
        environment=environment,
        server=server,
        output=output,
        interrupted=interrupted,
        host=_host(server, guard, task.repeatable),
        guard=guard,
        business_date=execution.business_date,
        calendar=spec.calendar,
        output_names=task.outputs,
        servers={
            key: each.connection for key, each in spec.named_servers.items() if each.connection
        },
    )


def _host(server: Server | None, guard: AttemptGuard, repeatable: bool) -> Host:
    if server and server.type == "ssh":
        # paramiko is a fifth of a worker's memory, so it is loaded only when it is needed.
        from servers.ssh import SshHost

        return SshHost(server, leased=repeatable)
    return LocalHost(guard)
