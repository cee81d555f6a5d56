"""The built-in task types whose work is one process, which can outlive its worker."""

from abc import abstractmethod
from typing import ClassVar

from dueline import Action, Context, Outcome
from dueline.action import Settings
from tasks import plugins


class OutlivingAction(Action):
    """Its `context.host` is a `servers.work.Work`, on which it starts at most one process."""

    #: The settings that `rejoin` reads. It is given no others.
    settings_to_rejoin: ClassVar[tuple[str, ...]] = ()
    #: False if, given a server, it only makes a call that ends with the worker.
    outlives_on_server: ClassVar[bool] = True

    @abstractmethod
    def rejoin(self, settings: Settings, context: Context) -> Outcome:
        """End as `run` would have, for work that another worker started. It must start nothing."""


def outliving_action(task_type: str, has_server: bool) -> OutlivingAction | None:
    """A plug-in that extends a built-in type does not count, since it may do more than that."""
    action = plugins.actions().get(task_type)
    if not (isinstance(action, OutlivingAction) and plugins.is_built_in(action)):
        return None
    return action if action.outlives_on_server or not has_server else None
