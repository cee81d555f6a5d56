"""Files that real commands leave, in mails to a real server."""

import pytest
from django.core.exceptions import PermissionDenied
from django.db import connection
from django.test.utils import CaptureQueriesContext

from reports.models import Attachment
from tasks.engine import controls, specs
from tasks.models import Execution, Project, Role, Task
from tasks.runtime import attachments
from tests.reports.conftest import OPS, announce, execution_of, member, task_with
from tests.support.approvals import person
from tests.support.definitions import apply, problems, save
from tests.support.hosts import SHELLS
from tests.support.parts import wait_for

REPORT = {"type": "email", "when": ["ok", "error", "timeout"], "server": "mail", "to": [OPS]}


def files_of(sent):
    return {part.get_filename(): part.get_payload(decode=True) for part in sent.iter_attachments()}


def text_of(sent):
    return sent.get_body(["plain"]).get_content()


@pytest.fixture
def run(mail, engine, tmp_path):
    def run(command, *patterns, report=(), values=None, **keys):
        reports = [REPORT | {"attach": list(patterns)} | dict(report)]
        task = {"name": "load", "command": command, "directory": str(tmp_path), "reports": reports}
        apply(task | keys)
        controls.launch(Task.objects.get(name="load"), "operator", values)
        engine.run_all()
        return Execution.objects.latest("pk")

    return run


@pytest.mark.parametrize("where", [{}, {"server": "box"}])
def test_files_are_sent_as_the_work_left_them_however_late(
    run, mail, deliver, sshd, tmp_path, where
):
    apply(servers=[sshd.definition()])
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "all bytes.gz").write_bytes(binary := bytes(range(256)) * 300)
    (tmp_path / "out" / "folder.csv").mkdir()
    command = "printf 'a\\r\\n' >out/año-$DUELINE_BUSINESS_DATE.csv; : >out/empty.csv; exit 1"
    patterns = ["out/*.csv", "out/año-${DUELINE_BUSINESS_DATE:%Y}*", "out/all b*", "$(id).log"]
    execution = run(command, *patterns, **where)
    mail.answers["DATA"] = "451 Later"
    assert deliver().state == "pending"
    (tmp_path / "out" / "empty.csv").write_text("a later run's")
    mail.answers.clear()
    assert deliver().error == "No file matches $(id).log."
    (sent,) = mail.mails
    expected = {f"año-{execution.date}.csv": b"a\r\n", "empty.csv": b"", "all bytes.gz": binary}
    assert files_of(sent) == expected
    assert len(list(sent.iter_attachments())) == 3
    assert "No file matches $(id).log." in text_of(sent)
    assert not Attachment.objects.exists()


def test_what_passes_a_limit_is_named_and_the_rest_is_sent(run, mail, deliver, monkeypatch):
    monkeypatch.setattr(attachments, "MAX_ATTACHMENT", 10)
    monkeypatch.setattr(attachments, "MAX_ATTACHED_FILES", 3)
    assert run("echo 12345 | tee a b; echo 1 | tee c d", "?").status == "ok"
    deliver()
    (sent,) = mail.mails
    assert files_of(sent) == {"a": b"12345\n", "c": b"1\n"}
    assert "b is not attached: the files would pass" in text_of(sent)
    assert "More files match ?" in text_of(sent)


def test_the_log_of_a_timeout_is_attached_with_its_secrets_masked(run, mail, deliver):
    secret = [{"name": "key", "type": "secret", "value": "hunter2-key"}]
    command = r'printf "\351 $key" >log; sleep 300'
    assert run(command, "log", timeout="2s", parameters=secret).status == "timeout"
    deliver()
    assert files_of(mail.mails[0]) == {"log": b"\xe9 ********"}
    assert "log held a secret" in text_of(mail.mails[0])


def test_only_the_last_attempt_counts_and_an_unreported_success_keeps_nothing(run, mail, deliver):
    command = "if [ -e first ]; then mv first second; else : >first; fi; exit 1"
    run(command, "first", "second", retries=1, retry_delay="0s")
    deliver()
    assert list(files_of(mail.mails[0])) == ["second"]
    run("true", "second", report={"when": ["error"]})
    assert not Attachment.objects.exists()
    for _ in range(3):
        run("true", "second", report={"when": ["recovered"]})
    assert Attachment.objects.count() == 1


@pytest.mark.parametrize("value", ["../private", "*", ""])
def test_a_launch_cannot_choose_other_files(run, mail, deliver, tmp_path, value):
    (tmp_path / "private.csv").write_text("x")
    variable = [{"name": "branch", "source": "variable"}]
    command = "mkdir out; : >out/north.csv"
    run(command, "out/${branch}.csv", parameters=variable, values={"branch": value})
    assert deliver().error
    assert files_of(mail.mails[0]) == {}


@pytest.mark.parametrize("shell", SHELLS)
def test_a_link_is_followed_only_where_it_is_named_outright(
    run, mail, deliver, sshd_with_shell, tmp_path, shell
):
    apply(servers=[sshd_with_shell(shell).definition()])
    command = """
        mkdir drop private; echo wages >private/a.csv; echo sales >drop/b.csv
        ln -s ../private/a.csv drop/planted.csv; ln -s ../private drop/folder
        ln -s drop out; ln -s b.csv drop/latest.csv; echo up >up.csv
    """
    run(command, "out/*.csv", "out/*/a.csv", "out/latest.csv", "drop/../up.csv", server="box")
    deliver()
    (sent,) = mail.mails
    assert files_of(sent) == {"b.csv": b"sales\n", "latest.csv": b"sales\n", "up.csv": b"up\n"}
    for path in ("out/planted.csv", "out/folder/a.csv"):
        assert f"{path} is not attached: a wildcard follows no symbolic link." in text_of(sent)


def test_duelines_own_keys_and_data_are_never_attached(run, mail, deliver, settings, tmp_path):
    settings.DUELINE_HOME = tmp_path
    own = ["encryption.key", "secret.key", "dueline.env", "dueline.sqlite3", "backups/daily"]
    command = f"mkdir backups; touch {' '.join(own)} sales.csv; ln -s encryption.key link"
    run(command, "*.[cek]*", "*.sqlite3", "backups/*", "link")
    deliver()
    assert list(files_of(mail.mails[0])) == ["sales.csv"]
    assert text_of(mail.mails[0]).count("Dueline's own keys or data") == len(own) + 1


def test_a_log_that_keeps_no_output_still_sends_files_and_keeps_none(run, mail, deliver):
    run("echo printed; echo 1 >a.csv", "a.csv", report={"attach_result": True}, log="status")
    deliver()
    assert files_of(mail.mails[0]) == {"a.csv": b"1\n"}
    assert "There is no result or output to attach." in text_of(mail.mails[0])
    assert not Attachment.objects.exists()


def test_a_maintain_on_a_database_server_attaches_from_the_workers_host(
    mail, deliver, engine, maintains, tmp_path
):
    (tmp_path / "a.csv").write_text("1")
    report = REPORT | {"attach": [f"{tmp_path}/a.csv"]}
    task = {"name": "load", "maintain": "one", "server": "shop", "reports": [report]}
    apply(
        task,
        servers=[{"name": "shop", "type": "database", "url": f"sqlite:///{tmp_path}/shop"}],
        maintains=[{"name": "one", "sql": "select 1"}],
        projects=[{"name": "own", "servers": ["mail", "shop"], "maintains": ["*"]}],
    )
    assert "worker" in problems(task | {"project": "own"})["reports[0].attach"]
    controls.launch(Task.objects.get(), "operator")
    engine.run_all()
    deliver()
    assert files_of(mail.mails[0]) == {"a.csv": b"1"}


def test_only_whoever_may_edit_the_task_can_choose_its_files(mail):
    task = {"name": "load", "command": "true", "reports": [REPORT]}
    apply(task)
    rights = ("view", "view_commands", "view_output", "launch", "schedule", "manage_members")
    with pytest.raises(PermissionDenied):
        save(task | {"reports": [REPORT | {"attach": ["a.csv"]}]}, person("other", *rights))


def test_only_a_task_that_attaches_files_costs_a_query_for_them(mail):
    def asks(report, command="true"):
        task = save({"name": "load", "command": command, "reports": [report]}).task
        with CaptureQueriesContext(connection) as queries:
            specs.load([task.pk])
        return any("reports_report" in query["sql"] for query in queries)

    assert not asks(REPORT)
    assert asks(REPORT | {"attach": ["a"]})
    assert asks(REPORT | {"attach": ["a"]}, "edited")
    assert not asks(REPORT)


def test_files_are_read_as_the_user_that_the_task_becomes(run, mail, deliver, sudo_box):
    apply(servers=[sudo_box.definition(become=[sudo_box.allowed])])
    command = "id -un >mine; : >closed; chmod 0 closed"
    keys = {"server": "box", "become": sudo_box.allowed, "directory": ""}
    run(command, "~/mine", "closed", f"{sudo_box.home}/private", **keys)
    deliver()
    assert files_of(mail.mails[0]) == {"mine": f"{sudo_box.allowed}\n".encode()}, text_of(
        mail.mails[0]
    )
    assert "closed is not attached: it cannot be read." in text_of(mail.mails[0])


def test_the_workers_files_need_its_grant_even_for_a_default_report(
    mail, deliver, engine, tmp_path
):
    (tmp_path / "key").write_text("x")
    report = REPORT | {"attach": [str(tmp_path / "key")]}
    task = {"name": "count", "project": "own", "http": "http://127.0.0.1:${port}/"}
    apply(task, projects=[{"name": "own", "servers": ["mail"], "reports": [report]}])
    assert "worker" in problems(task | {"reports": [report]})["reports[0].attach"]
    for is_granted in (False, True):
        Project.objects.update(worker_host=is_granted)
        controls.launch(Task.objects.get(), "operator")
        engine.run_all()
        deliver()
        assert bool(files_of(mail.mails[-1])) is is_granted
    assert "No file is attached" in text_of(mail.mails[0])


def test_a_user_who_may_not_view_output_gets_no_file_and_no_name(run, mail, deliver):
    Role.objects.create(name="bare")
    member("bare", "bare")
    run(": >wages.csv", "wages.csv", "bonus.csv", report={"users": ["bare"]})
    deliver()
    assert list(files_of(*mail.received_by(OPS))) == ["wages.csv"]
    (sent,) = mail.received_by("bare@example.com")
    assert (files_of(sent), "bonus" in text_of(sent)) == ({}, False)


def test_a_mail_that_is_refused_for_its_size_goes_without_the_files(run, mail, deliver):
    mail.controller.SMTP_kwargs["data_size_limit"] = 50_000
    run("head -c 100000 /dev/zero >big", "big")
    assert deliver().state == "sent"
    (sent,) = mail.mails
    assert files_of(sent) == {}
    assert "refused with its attachments, and goes without. The server answered 552" in text_of(
        sent
    )


def test_a_lost_attempt_says_that_it_has_no_files(mail, deliver):
    task = task_with(REPORT | {"when": ["lost"], "attach": ["a.csv"]})
    announce(execution_of(task, "lost"))
    deliver()
    assert "Nothing is attached for a.csv" in text_of(mail.mails[0])


@pytest.mark.parametrize(
    ("ending", "extension", "content"),
    [
        ({"result": "a\r\n", "result_format": "csv", "output": "1 row"}, "csv", b"a\r\n"),
        ({"result": "[1]", "result_format": "json"}, "json", b"[1]"),
        ({"output": "printed\n"}, "txt", b"printed\n"),
    ],
)
def test_a_result_is_named_for_its_task_and_date(mail, deliver, ending, extension, content):
    task = task_with(REPORT | {"attach_result": True}, name="Ventas / año")
    announce(execution := execution_of(task, **ending))
    deliver()
    assert files_of(mail.mails[0]) == {f"ventas-año-{execution.date}.{extension}": content}


@pytest.mark.parametrize(
    ("keys", "report", "words"),
    [
        ({"group": {}}, {}, "no host"),
        ({"external": {}}, {}, "no host"),
        ({"command": "true", "for_each": {"values": ["a"], "as": "x"}}, {}, "Items send no"),
        ({"command": "true"}, {"when": ["late"]}, "as the work ends"),
        ({"command": "true"}, {"attach": ["${day}.csv"]}, "no parameter"),
        ({"command": "true"}, {"attach": list(map(str, range(21)))}, "at most 20"),
    ],
)
def test_files_that_could_never_be_attached_are_refused(mail, keys, report, words):
    task = {"name": "load", "reports": [REPORT | {"attach": "a.csv"} | report], **keys}
    assert words in problems(task)["reports[0].attach"]


def test_an_adopter_goes_on_behind_the_jump_host_as_that_user_and_attaches_its_files(
    site, sshd, sudo_box, mail_server
):
    out = sudo_box.allowed_home / "adopted"
    text = f"mkdir {out}; echo once >>{out}/runs; until [ -e {out}/go ]; do sleep 0.05; done"
    task = {
        "name": "load",
        "script": f'{text}\necho "who=$(id -un)" >>"$DUELINE_OUTPUT"',
        "server": "box",
        "become": sudo_box.allowed,
        "outputs": ["who"],
        "reports": [REPORT | {"attach": ["adopted/r*"]}],
    }
    box = sudo_box.definition(via="bastion", become=[sudo_box.allowed])
    mail = mail_server.definition | {"name": "mail"}
    site.apply(task, servers=[box, sshd.definition("bastion"), mail])
    worker = site.worker()
    execution = site.run("load")
    wait_for((out / "runs").exists)
    worker.kill()
    worker.wait()
    (out / "go").touch()
    site.worker()
    ended = site.ended(execution)
    assert (ended["status"], ended["outputs"]) == ("ok", {"who": sudo_box.allowed})
    assert files_of(wait_for(lambda: mail_server.mails)[0]) == {"runs": b"once\n"}
