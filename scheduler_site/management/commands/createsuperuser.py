from django.contrib.auth.management.commands import createsuperuser

from scheduler_site.management.base import DuelineCommand


class Command(DuelineCommand, createsuperuser.Command):
    help = "Add an administrator."
