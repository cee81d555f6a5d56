import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import Error, connection

from servers import borrowing


def test_a_clerk_keeps_its_connection_between_queries_and_leaves_when_idle(db, monkeypatch):
    def used(statement="SELECT 1"):
        with connection.cursor() as cursor:
            cursor.execute(statement)
        return connection.connection, threading.current_thread()

    clerk = borrowing.Clerk()
    monkeypatch.setattr(borrowing, "_LINGER_SECONDS", 60)
    with ThreadPoolExecutor(1) as slot:

        def ask(query):
            return slot.submit(clerk.ask, query).result()

        first = ask(used)
        assert ask(used) == first
        with pytest.raises(Error):
            ask(lambda: used("NONSENSE"))
        ask(lambda: monkeypatch.setattr(borrowing, "_LINGER_SECONDS", 0))
        first[1].join()
        assert ask(used)[0] is not first[0]
