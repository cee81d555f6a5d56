from scheduler_site import operations
from scheduler_site.management.actions import DatedCommand


class Command(DatedCommand):
    help = "End a task's holds."
    optional_date = "Release only this business date."
    operation = staticmethod(operations.release)
