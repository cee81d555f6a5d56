"""What the drill's own processes run: `GUARDS operate FILE`, or `GUARDS` and a command."""

import os
import pickle
import sys
from pathlib import Path

import django

from tests.drill.unguarded import take_out


def main():
    os.environ["DJANGO_SETTINGS_MODULE"] = "scheduler_site.settings"
    django.setup()
    take_out(filter(None, sys.argv.pop(1).split(",")))
    if sys.argv[1] == "operate":
        from tests.drill.operating import Operator

        Operator(pickle.loads(Path(sys.argv[2]).read_bytes())).work()
    else:
        from scheduler_site import cli

        cli.main()


main()
