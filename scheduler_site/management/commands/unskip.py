from scheduler_site import operations
from scheduler_site.management.actions import DatedCommand


class Command(DatedCommand):
    help = "Take back the skip of a task's business date."
    operation = staticmethod(operations.unskip)
