from dataclasses import asdict

import pytest
from django.urls import reverse

from reports import placeholders
from reports.audience import Visibility
from reports.facts import Facts
from reports.letter import Letter
from reports.models import Message
from tasks.models import Parameter
from tasks.values import MASK
from tests.reports.conftest import announce, execution_of, task_with

pytestmark = pytest.mark.django_db
ALL = Visibility()


def letter_of(message="", title="", ending=None, **execution):
    rule = {"type": "broadcast", "when": ["error"], "title": title, "message": message}
    announce(execution_of(task_with(rule, description="Loads"), **execution), **ending or {})
    return Letter(Message.objects.get())


def test_every_reserved_placeholder_and_parameter_is_filled_in():
    letter = letter_of(
        "${taskName}|${taskId}|${taskDescription}|${status}|${statusDetail}|${executionId}"
        "|${command}|${region}",
        detail="Exit code 3",
        parameters={"region": "north"},
    )
    task_id, execution_id = letter.message.task_id, letter.message.execution_id
    assert (
        letter.text(ALL) == f"load|{task_id}|Loads|ERROR|Exit code 3|{execution_id}|./load.sh|north"
    )
    assert letter.title(ALL) == "load: ERROR"


def test_anything_else_stays_as_written():
    text = "${nothing} $status $${x} ${ status } ${Status} {{ title }} ${} ${status"
    assert letter_of(text).plain(ALL).startswith(text + "\n")


def test_a_reserved_name_wins_over_a_parameter_with_a_warning(caplog):
    assert letter_of("${status}", parameters={"status": "mine"}).text(ALL) == "ERROR"
    assert "The parameter status of the task load" in caplog.text


def test_values_and_the_fixed_block_are_not_scanned():
    letter = letter_of(
        "${a}", parameters={"a": r"${b} \1", "b": "no"}, detail="${b}", output="said ${b}"
    )
    for body in (letter.plain(ALL), letter.html(ALL)):
        assert r"${b} \1" in body
        assert body.count("${b}") == 3


def test_values_are_escaped_in_html_alone_and_the_authors_text_nowhere():
    tag = "<img src='x'>"
    letter = letter_of("<b>${a}</b>", "${a}", parameters={"a": tag}, detail=tag, output=tag)
    assert letter.plain(ALL).count(tag) == 3
    assert "<b>&lt;img src=&#x27;x&#x27;&gt;</b>" in letter.html(ALL)
    assert "<img" not in letter.html(ALL)


def test_a_repeated_placeholder_cannot_grow_without_bound():
    text = placeholders.substitute("${a}" * 5000, {"a": "x" * 100_000})
    assert len(text) == placeholders.MAX_EXPANSION


def test_the_fixed_block_has_details_steps_the_end_of_the_output_and_a_link(settings):
    settings.DUELINE_URL = "https://dueline.example.com"
    letter = letter_of(
        output="first\n" + "x" * 9000 + "\n\x1b[31mlast\x1b[0m\n",
        exit_code=3,
        ending={"failure_streak": 4, "paused_task": True},
    )
    parent = letter.message.execution
    step = {"parent": parent, "parent_attempt": 1, "step": 0}
    execution_of(task_with(name="publish"), "timeout", detail="Too slow", **step)
    text = letter.plain(ALL)
    for part in ["Exit code: 3", "publish: Timeout (Too slow)", "x\nlast\n", "4 times", "paused"]:
        assert part in text
    assert "first" not in text
    page = reverse("admin:execution", args=[parent.pk])
    assert letter.link == f"{settings.DUELINE_URL}{page}?task={parent.task_id}"
    assert letter.link in text
    assert f'href="{letter.link}"' in letter.html(ALL)


def test_an_execution_that_never_ran_shows_the_values_it_would_have_had_and_no_secret():
    task = task_with({"type": "broadcast", "when": ["missed"], "message": "${a} ${b} ${pin}"})
    Parameter.objects.create(task=task, name="a", value="north")
    Parameter.objects.create(task=task, name="b", source="variable", value="1")
    Parameter.objects.create(task=task, name="pin", source="variable", type="secret", secret="11")
    announce(execution_of(task, "skipped", reason="no_slot", given={"b": "2", "pin": "22"}))
    assert Letter(Message.objects.get()).text(ALL) == f"north 2 {MASK}"


@pytest.mark.parametrize(
    ("kind", "event", "title"),
    [
        ("broadcast", "at_risk", "load may miss its deadline for 2027-01-04"),
        ("broadcast", "failed", "load is stuck for 2027-01-04"),
        ("broadcast", "late", "load: LATE"),
        ("email", "at_risk", "load: AT_RISK"),
    ],
)
def test_the_default_title_of_a_warning(kind, event, title):
    facts = asdict(Facts("load", "", "", "late", ""))
    message = Message(task=task_with(), type=kind, event=event, facts=facts)
    assert Letter(message).title(ALL) == title
