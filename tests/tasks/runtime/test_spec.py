"""What an attempt runs from is plain: it can be sent to another process, and needs no query."""

import pickle
import subprocess
import sys

import pytest

from servers.models import Server
from tasks.engine import controls, specs
from tasks.models import Project, Property
from tasks.runtime.runner import Run
from tasks.runtime.spec import ClaimedAttempt
from tests.support.factories import make_task

PARAMETERS = [
    {"name": "region", "source": "variable", "value": "north"},
    {"name": "key", "source": "property", "value": "bank.key"},
]


@pytest.fixture
def claim(engine):
    Property.objects.create(key="bank.key", value="hunter2", secret=True)

    def claim(**fields):
        task = make_task("load", 'echo "$region $key"', parameters=PARAMETERS, **fields)
        controls.launch(task, "operator")
        (execution,) = engine.claim()
        return ClaimedAttempt.of(execution), specs.load([task.pk])[task.pk]

    return claim


def test_a_process_without_django_reads_the_values(claim):
    server = Server.objects.create(name="db1", host="127.0.0.1", password="hunter2")
    code = (
        "import pickle, sys; attempt, spec = pickle.load(sys.stdin.buffer);"
        "print(attempt.attempt, spec.server.connection.name, 'django' in sys.modules)"
    )
    values = claim(server=server, config_secrets={"token": "hunter2"})
    answer = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(values))
    assert answer.split() == [b"1", b"db1", b"False"]
    assert "hunter2" not in repr(values)


def test_a_command_runs_from_a_copy_without_a_query(claim, engine, django_assert_num_queries):
    attempt, spec = pickle.loads(pickle.dumps(claim()))
    with django_assert_num_queries(0), engine.keeper.guard("copy", False) as guard:
        run = Run(attempt, spec, engine.worker.pk, lambda: True)
        result = run.perform(guard)
    assert (result.status, run.capture.text()) == ("ok", "north ********\n")
    assert pickle.loads(pickle.dumps(result)) == result


def test_a_spec_holds_neither_a_property_nor_a_server_that_is_not_granted(claim):
    server = Server.objects.create(name="db1", host="127.0.0.1", private_key="hunter2")
    _attempt, spec = claim(server=server, project=Project.objects.create(name="team"))
    assert b"hunter2" not in pickle.dumps(spec)
    assert spec.server.refusal == "The project team is not granted the server db1."
    assert spec.parameters[1].refusal == "The project team is not granted the property bank.key."


def test_the_queries_do_not_grow_with_the_tasks(claim, django_assert_num_queries):
    server = Server.objects.create(name="db1", host="127.0.0.1")
    ids = [make_task(f"t{n}", parameters=PARAMETERS, server=server).pk for n in range(10)]
    with django_assert_num_queries(7):
        assert len(specs.load(ids)) == 10
