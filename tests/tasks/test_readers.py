"""A detail is worded for each reader, by the ids that it was stored with."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tasks.details import Detail, Sentence, Wording, old_text, storage
from tasks.engine import controls
from tasks.models import Execution, Project, Task
from tasks.readers import reword_for, worded_for
from tests.support.definitions import member
from tests.support.factories import make_task
from tests.tasks.engine.lifecycle.test_workflow import run


@pytest.fixture
def viewer(db):
    return member("viewer", "default")


@pytest.fixture
def secret(db):
    return Project.objects.create(name="secret")


def as_seen_by(user, **lookups):
    executions = list(Execution.objects.filter(**lookups).order_by("pk"))
    reword_for(user, executions)
    return executions


def forget_codes():
    """Leave the rows as version 0.1.0 stored them."""
    Execution.objects.update(detail_codes=None)


@pytest.mark.parametrize("has_codes", [True, False])
@pytest.mark.parametrize(
    ("kind", "status"),
    [
        ("members", "error"),
        ("members", "warning"),
        ("members", "stopped"),
        ("members", "skipped"),
        ("blocking", "error"),
        ("blocking", "stopped"),
        ("blocking", "skipped"),
    ],
)
def test_a_hidden_step_is_named_nowhere(engine, viewer, secret, kind, status, has_codes):
    steps = [make_task("payroll", project=secret), make_task("later")]
    run(engine, make_task("top", members=[make_task("middle", **{kind: steps})]), payroll=status)
    if not has_codes:
        forget_codes()
    whole, seen = as_seen_by(None), as_seen_by(viewer)
    assert any("payroll" in execution.detail for execution in whole)
    for execution, as_seen in zip(whole, seen, strict=True):
        assert as_seen.detail == execution.detail.replace("payroll", "(hidden)")
        assert as_seen.failed_step == execution.failed_step.replace("payroll", "(hidden)")


@pytest.mark.parametrize("has_codes", [True, False])
@pytest.mark.parametrize("is_running", [True, False])
def test_a_group_is_hidden_in_the_member_that_it_timed_out(
    engine, clock, viewer, secret, has_codes, is_running
):
    group = make_task("Payroll. Europe", members=[make_task("load")], timeout=60, project=secret)
    controls.launch(group, "operator")
    engine.finish(*engine.claim())
    running = engine.claim() if is_running else []
    clock.advance(seconds=61)
    engine.sweep()
    for execution in running:
        engine.finish(execution, "stopped")
    if not has_codes:
        forget_codes()
    (whole,), (seen,) = (as_seen_by(user, task__name="load") for user in (None, viewer))
    assert whole.detail == "Stopped by the timeout of Payroll. Europe."
    assert (seen.detail, seen.launched_by) == ("Stopped by the timeout of (hidden).", "(hidden)")


def test_rights_follow_the_task_and_not_its_name(engine, viewer, secret):
    steps = [make_task("payroll", project=secret), make_task("load")]
    tops = [make_task(f"top {step}", members=[step]) for step in steps]
    for top in tops:
        run(engine, top, payroll="error", load="error")
    Task.objects.filter(name="payroll").update(name="salaries")
    Task.objects.filter(name="load").update(name="payroll")
    assert [execution.detail for execution in as_seen_by(viewer, task__in=tops)] == [
        "The step (hidden) failed.",
        "The step load failed.",
    ]


def test_a_name_that_reads_like_a_sentence_stays_hidden(engine, viewer, secret):
    name = "x failed. Bonus round for Q4"
    top = make_task("top", members=[make_task(name, project=secret)])
    run(engine, top, **{name: "error"})
    assert as_seen_by(viewer, task=top)[0].detail == "The step (hidden) failed."


def test_a_jobs_own_words_are_never_reworded(engine, viewer):
    controls.launch(make_task("load"), "operator")
    said = "The step {unzip} failed. It redirects to nowhere."
    engine.finish(*engine.claim(), "error", detail=said)
    assert as_seen_by(viewer)[0].detail == said


def test_text_that_version_0_1_0_wrote_over_codes_is_still_hidden(engine, viewer, secret):
    make_task("payroll", project=secret)
    controls.launch(make_task("load"), "operator")
    engine.finish(*engine.claim(), "error", detail="Exit code 1.")
    Execution.objects.update(detail="Exit code 1. The step payroll failed.")
    assert as_seen_by(viewer)[0].detail == "Exit code 1. The step (hidden) failed."


def test_a_quoted_setting_needs_the_right_to_view_that_tasks_command(engine, viewer):
    controls.launch(make_task("load"), "operator")
    words = {"detail": "No /srv/x.", "detail_without_settings": "No (hidden)."}
    ended = engine.finish(*engine.claim(), "error", **words)
    details = [ended.coded_detail, ended.attempts.get().coded_detail]
    details.append(Task.objects.get().state.coded_attention)
    assert worded_for(member(["view"], "default"), details) == ["No (hidden)."] * 3
    assert worded_for(member("editor", "default"), details) == ["No /srv/x."] * 3


@pytest.mark.parametrize(
    "text",
    [
        "The step load / payroll failed. The task was deactivated.",
        "The member load ended with a warning. The step payroll was skipped.",
        "Exit code 1. The step payroll / load failed.",
        "The earlier step payroll did not succeed.",
    ],
)
def test_old_text_is_kept_whole_and_its_names_are_found(text):
    detail = old_text.parse(text, 1)
    assert str(detail) == text
    assert "payroll" in {task.name for task in detail.named_tasks}


def test_a_code_from_a_later_version_gives_none_of_its_values_away():
    text, codes = storage.encode(Detail((Sentence("unheard_of", {"path": [[1, "payroll"]]}),)))
    assert str(storage.decode(text, codes, 1)) == "(unheard_of)"


def test_a_code_cannot_be_given_a_second_wording():
    with pytest.raises(ValueError, match="already has another wording"):
        Wording("stopped", "Ended by {by}.")


def test_every_process_knows_every_wording(tmp_path):
    top = Path(__file__).parents[2]
    with_wordings = {
        ".".join(path.relative_to(top).with_suffix("").parts)
        for package in ("tasks", "reports", "scheduler_site")
        for path in (top / package).rglob("*.py")
        if re.search(r"= Wording\(", path.read_text())
    }
    script = "import django, sys; django.setup(); print(*sys.modules)"
    environment = {"DJANGO_SETTINGS_MODULE": "scheduler_site.settings", "DUELINE_HOME": tmp_path}
    loaded = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | environment, text=True
    )
    assert "tasks.details.wordings" in with_wordings
    assert with_wordings - set(loaded.split()) == set()
