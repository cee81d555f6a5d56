from scheduler_site import operations
from scheduler_site.management.actions import DatedCommand


class Command(DatedCommand):
    help = "Make a task's executions wait until it is released."
    optional_date = "Hold only this business date."
    operation = staticmethod(operations.hold)
