"""A secret in a file is read at each use, masked, and stored nowhere."""

import re
from contextlib import suppress

import pytest
from django.db import connection

from servers.encryption import decrypt
from servers.models import Server
from tasks.engine import controls
from tasks.models import Execution, Task
from tests.support.definitions import apply, refusal
from tests.support.ftp import FtpServer
from tests.support.homes import python
from tests.support.parts import wait_for
from tests.support.sshd import make_key
from tests.tasks.worker.test_adoption import Job, kill

READER = [{"name": "key", "source": "property", "value": "key"}]
VARIABLE = [{"name": "key", "source": "variable"}]
#: Prints all that the home and the database hold, with what is encrypted in the clear.
EVERYTHING = """
from django.conf import settings
from tests.tasks.runtime.test_secret_files import in_the_clear, stored
spooled = [path for path in (settings.DUELINE_HOME / "spool").rglob("*") if path.is_file()]
print(stored(), [in_the_clear(path.read_text(errors="replace")) for path in spooled])
"""


def in_the_clear(text):
    return re.sub(r"gAAAA[\w=-]+", lambda token: decrypt(token[0]), text)


def stored():
    with connection.cursor() as cursor:
        tables = []
        for table in connection.introspection.table_names():
            cursor.execute(f'select * from "{table}"')
            tables.append(cursor.fetchall())
    return in_the_clear(repr(tables))


@pytest.fixture
def key(tmp_path):
    (tmp_path / "key").write_text("first-word\n")
    return tmp_path / "key"


def in_file(path):
    return [{"key": "key", "value": {"file": str(path)}}]


def run(engine, name):
    execution = controls.launch(Task.objects.get(name=name), "operator")
    engine.run_all()
    return Execution.objects.get(pk=execution.pk)


def test_steps_items_and_reruns_each_read_the_file_and_none_stores_it(engine, key, tmp_path):
    seen = tmp_path / "seen"
    command = f'echo "$key" | tee -a {seen}'
    apply(
        {"name": "night", "group": {"members": ["rotate", "load"]}, "parameters": READER},
        {"name": "rotate", "command": f"{command} | tr a-z n-za-m > {key}", "parameters": VARIABLE},
        {"name": "load", "command": command, "parameters": VARIABLE}
        | {"for_each": {"values": ["a"], "as": "region"}},
        properties=in_file(key),
    )
    assert run(engine, "night").status == "ok"
    item = Execution.objects.get(item="a")
    assert item.parameters["key"] == "********"
    assert item.chunks.get().text == "********\n"
    key.write_text("third-word")
    controls.run_again(item.parent, "operator")
    engine.run_all()
    assert seen.read_text().split() == ["first-word", "svefg-jbeq", "third-word"]
    assert not re.search("first-word|svefg-jbeq|third-word", stored())


def test_a_missing_file_says_so_and_the_retry_reads_it(engine, key, clock):
    key.unlink()
    task = {"name": "load", "command": 'test "$key" = late', "parameters": READER}
    apply(task | {"retries": 1, "retry_delay": "1s"}, properties=in_file(key))
    execution = run(engine, "load")
    detail = execution.attempts.get().detail
    assert f"The secret file {key}, for the parameter key, is missing on " in detail
    key.write_text("late")
    clock.advance(seconds=60)
    engine.run_all()
    assert Execution.objects.get().status == "ok"


def test_an_output_that_holds_the_secret_is_refused(engine, key):
    task = {"name": "load", "command": 'echo "x=$key" > "$DUELINE_OUTPUT"', "outputs": ["x"]}
    apply(task | {"parameters": READER}, properties=in_file(key))
    assert "holds a secret" in run(engine, "load").detail
    assert "first-word" not in stored()


def test_a_wait_does_not_store_it_in_a_path(engine, key, tmp_path):
    waits = {"waits_for": [{"file": f"{tmp_path}/${{key}}/a.csv"}], "parameters": READER}
    task = {"name": "load", "command": "true"} | waits
    assert "a wait's path is stored" in refusal(apply, task, properties=in_file(key))
    apply(task, properties=[{"key": "key", "value": "typed"}])
    apply(properties=in_file(key))
    assert run(engine, "load").status == "queued"
    assert "a secret from a file, which a path cannot use" in stored()
    assert "first-word" not in stored()


def test_a_server_and_its_jump_host_log_in_with_their_files(engine, sshd, tmp_path):
    login = tmp_path / "login"
    box = sshd.definition(private_key={"file": str(login)})
    apply(
        {"name": "load", "command": f"cat {login}", "server": "box"},
        servers=[box | {"name": "gate"}, box],
    )
    Server.objects.filter(name="box").update(via=Server.objects.get(name="gate"))
    assert f"The secret file {login}, for the server box, is missing" in run(engine, "load").detail
    login.write_text(sshd.private_key)
    execution = run(engine, "load")
    assert (execution.status, execution.chunks.get().text) == ("ok", "********\n")
    login.write_text(make_key(tmp_path / "other"))
    assert run(engine, "load").status == "error"


def test_a_transfer_a_watch_a_wait_and_a_mail_log_in_with_their_files(
    site, new_mail_server, sshd, tmp_path
):
    mail, inbox = new_mail_server("starttls"), tmp_path / "in"
    inbox.mkdir()

    def from_file(definition, secret):
        path = tmp_path / f"{definition['name']}.secret"
        path.write_text(f"{definition[secret]}\n")
        return definition | {secret: {"file": str(path)}}

    with FtpServer(tmp_path / "ftp") as ftp:
        (ftp.root / "a.csv").write_text("rows")
        fetch = {"from": "/a.csv", "from_server": "bank", "to": str(inbox), "to_server": "box"}
        site.apply(
            {
                "name": "fetch",
                "transfer": fetch,
                "watch": {"server": "bank", "path": "/", "settle": "0s"},
                "waits_for": [{"file": "/a.csv", "server": "bank", "settle": "0s"}],
                "reports": [{"type": "email", "when": "ok", "server": "mail", "to": "a@b.example"}],
            },
            servers=[
                from_file(ftp.definition(), "password"),
                from_file(sshd.definition("gate"), "private_key"),
                from_file(sshd.definition(via="gate"), "private_key"),
                from_file(mail.definition | {"name": "mail"}, "password"),
            ],
        )
        site.worker()
        wait_for(lambda: mail.mails)
    assert (inbox / "a.csv").read_text() == "rows"
    secrets = f"pass word|PRIVATE KEY|{re.escape(mail.definition['password'])}"
    assert not re.search(secrets, python(site, EVERYTHING))


@pytest.mark.parametrize(
    ("server", "content", "status", "log"),
    [
        (None, "second-word", "ok", "before\n********\n"),
        ("box", "first-word", "ok", "before\n********\n"),
        ("box", "second-word", "warning", "before\n"),
    ],
    ids=["local", "ssh", "ssh-rotated"],
)
def test_an_adopter_masks_it_without_having_been_told_it(
    site, sshd, key, tmp_path, server, content, status, log
):
    login, job = tmp_path / "login", Job(site)
    login.write_text(sshd.private_key)
    site.apply(
        job.task(after='echo "$key"', parameters=READER, server=server),
        servers=[sshd.definition(private_key={"file": str(login)})],
        properties=in_file(key),
    )
    worker = site.worker()
    try:
        execution = job.launch()
        everything = python(site, EVERYTHING)
        assert "secrets_digest" in everything
        assert not re.search("first-word|PRIVATE KEY", everything)
        kill(worker)
        key.write_text(content)
        login.unlink()
        site.worker()
        if server:
            wait_for(lambda: "is missing" in (site.execution(execution)["waits_for"] or ""))
        login.write_text(sshd.private_key)
    finally:
        with suppress(OSError):
            job.end()
    assert (site.ended(execution)["status"], site.log(execution), job.starts) == (status, log, 1)
