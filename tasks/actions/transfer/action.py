"""The `transfer` task type: files between any two of the worker's host, SFTP, FTP and FTPS."""

import time
from math import inf

from django.utils.translation import gettext_lazy as _

from dueline import Action, Context, Failure, Outcome
from dueline.action import HIDDEN, Settings
from servers.files import SERVER_TYPES
from servers.ssh.waiting import NotStarted, within
from tasks import placeholders
from tasks.actions.transfer.delivery import Delivery, InDoubt
from tasks.actions.transfer.form import PATH_FIELDS, TransferForm
from tasks.actions.transfer.record import wait_for_other_runs
from tasks.actions.transfer.route import route_of

#: After a timeout or Stop, how long a delivery is given to remove its temporary file.
TIDYING_SECONDS = 3.0


class TransferAction(Action):
    label = _("File transfer")
    description = _("Files between the worker's host, SFTP, FTP and FTPS.")
    form = TransferForm
    server_fields = {"from_server": SERVER_TYPES, "to_server": SERVER_TYPES}
    fixed_outputs = ("files", "count")

    def run(self, settings: Settings, context: Context) -> Outcome:
        route = route_of(settings, context)
        if settings.get("after") in ("delete", "move"):
            wait_for_other_runs(route, context)
        delivery = Delivery(route, settings, context)
        give_up = inf

        def is_overdue() -> bool:
            nonlocal give_up
            if context.interrupted():
                give_up = min(give_up, time.monotonic() + TIDYING_SECONDS)
            return time.monotonic() > give_up

        try:
            # A delivery that hangs on a silent server is left behind. It starts no rename then,
            # since it has been interrupted and its ledger is closed.
            return within(inf, is_overdue, delivery.perform)
        except NotStarted:
            if name := delivery.renaming:
                raise InDoubt(name, "It was broken off as it renamed the file.") from None
            raise Failure("The transfer was broken off.") from None
        except Failure as failure:
            # A listing's failure names the folder, which viewers may not see.
            listing = f"Cannot list {route.source.path}:"
            if str(failure).startswith(listing):
                failure.without_settings = str(failure).replace(listing, f"Cannot list {HIDDEN}:")
            raise

    def parameters_needed(self, settings: Settings) -> list[str]:
        return [name for key in PATH_FIELDS for name in placeholders.names_in(settings[key])]

    def summary(self, settings: Settings) -> str:
        source, target = (
            ":".join(filter(None, [settings.get(f"{end}_server"), settings[end]]))
            for end in ("from", "to")
        )
        after = {"delete": ", then delete", "move": f", then move to {settings.get('move_to')}"}
        existing = {"replace": ", replacing what is there", "skip": ", skipping what is there"}
        return (
            f"{source} → {target}{existing.get(settings.get('existing', ''), '')}"
            f"{after.get(settings.get('after', ''), '')}"
        )
