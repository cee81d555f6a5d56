"""Calls a function in a child process that is set up for maintains."""

import json
import threading
from collections.abc import Callable
from contextlib import closing
from typing import Protocol, runtime_checkable

from django.conf import settings

from dueline import Context, Outcome
from dueline.messages import Message, pack_context, unpack_answer
from dueline.output import Output
from dueline.process import MaintainProcess
from servers.environment import MARKER_VARIABLE, child_environment
from servers.processes import end_processes
from tasks.actions.maintains import datasources, sources
from tasks.models import SqlMaintain


@runtime_checkable
class Caller(Protocol):
    """Has such processes. In a worker this is `context.host`, and its keeper has them."""

    def call(self, call: Message, output: Output, interrupted: Callable[[], bool]) -> Message:
        """Give the `request` to a process made by the `recipe`, and return its answer."""


class OwnProcess:
    """A `Caller` for where there is no keeper. Its process lasts until it is closed."""

    _child: MaintainProcess | None = None

    def call(self, call: Message, output: Output, interrupted: Callable[[], bool]) -> Message:
        setup, environment = json.loads(call["recipe"]["setup"]), call["recipe"]["environment"]
        child = self._child = self._child or MaintainProcess(setup, environment)
        ending = threading.Thread(target=end_processes, args=([child.pid], []))
        try:
            with closing(child.call(json.loads(call["request"]))) as pieces:
                for piece in pieces:
                    if piece:
                        output.write(piece[1], piece[0])
                    if ending.ident is None and interrupted():
                        # In a thread, so that this one keeps reading the child's last output.
                        ending.start()
        finally:
            if ending.ident is None and (child.answer is None or not child.is_alive):
                ending.start()
            if ending.ident is not None:
                ending.join()
            if ending.ident is not None or not child.is_reusable:
                self.close()
        assert child.answer is not None
        return child.answer

    def close(self) -> None:
        if self._child:
            self._child.close()
            self._child = None


def is_needed() -> bool:
    """Whether there is any maintain to call, and so a reason to start a process ahead."""
    return bool(sources.sources()) or SqlMaintain.objects.exists()


def recipe() -> Message:
    """How to make a process. One that was made by another recipe is not used again."""
    arguments = {
        "databases": datasources.databases(),
        "time_zone": settings.TIME_ZONE,
        "folder": str(sources.folder()),
    }
    setup = {"function": "tasks.actions.maintains.loading:set_up", "arguments": arguments}
    return {
        "setup": json.dumps(setup, default=str),
        "environment": child_environment(),
        "files": repr(sources.fingerprint()),
    }


def call(
    function: str,
    arguments: Message,
    context: Context,
    refusal: str = "",
    caller: Caller | None = None,
    database: datasources.Database | None = None,
) -> Outcome:
    """Run `function(context, **arguments)` in a child. A refusal bars `context.connection`.

    A `database` is that connection's for this call alone, since the child serves other projects.
    """
    if context.interrupted():
        return Outcome("error", "The maintain was ended before it began.")
    request = {
        "function": function,
        "arguments": arguments,
        "context": pack_context(context),
        "environment": {MARKER_VARIABLE: context.guard.marker} if context.guard else {},
        "refusal": refusal,
        "database": database,
    }
    message = {"recipe": recipe(), "request": json.dumps(request, default=str)}
    with closing(OwnProcess()) as own:
        caller = caller or (context.host if isinstance(context.host, Caller) else own)
        return unpack_answer(caller.call(message, context.output, context.interrupted), context)
