from django.contrib.auth.management.commands import changepassword

from scheduler_site.management.base import DuelineCommand


class Command(DuelineCommand, changepassword.Command):
    help = "Set a user's password."
