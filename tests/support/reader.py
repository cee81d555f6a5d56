"""Runs commands that only read, one for each line of its input, without starting anew.

A test that polls the history would otherwise spend a second on each look.
"""

import io
import json
import sys

import django
from django.core.management import call_command
from django.db import connection

if __name__ == "__main__":
    django.setup()
    for line in sys.stdin:
        call_command(*json.loads(line), stdout=(output := io.StringIO()), stderr=output)
        connection.close()
        print(json.dumps(output.getvalue()), flush=True)
