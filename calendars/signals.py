"""What calendars tell the apps above them."""

from django.dispatch import Signal

#: Sent inside the transaction, before a change. `around` is an `ExitStack` that closes after it.
calendar_changing = Signal()
#: Sent with `calendar_ids` inside the transaction: after a change, but before a deletion.
calendar_changed = Signal()
