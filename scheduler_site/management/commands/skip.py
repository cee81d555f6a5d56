from scheduler_site import operations
from scheduler_site.management.actions import DatedCommand


class Command(DatedCommand):
    help = "Declare a task not needed on a business date."
    operation = staticmethod(operations.skip)
