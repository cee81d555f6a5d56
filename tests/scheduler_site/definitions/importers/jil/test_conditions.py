"""Conditions and boxes."""

import itertools
import random

import pytest

from scheduler_site.definitions.importers.jil.conditions import read_condition
from tasks.engine import controls
from tasks.models import Execution, Task
from tasks.models.dependency import MAX_DEPTH
from tests.scheduler_site.definitions.importers.jil.files import Import, at, box, job
from tests.support.definitions import command

pytestmark = pytest.mark.django_db

OTHERS = job("b") + job("c")
HELD = "start of a (stand-in)"


def expression(chance, depth):
    """As JIL, and as Python with every step from left to right in brackets."""
    if not depth or chance.random() < 0.3:
        name = chance.choice("wxyz")
        return f"s({name})", name
    jil, python = expression(chance, depth - 1)
    for _more in range(chance.randint(1, 2)):
        sign, word = chance.choice([("&", "and"), (" AND ", "and"), ("|", "or"), (" or ", "or")])
        more = expression(chance, depth - 1)
        jil, python = f"{jil}{sign}{more[0]}", f"({python} {word} {more[1]})"
    return f"({jil})", python


def test_and_and_or_bind_alike_from_left_to_right():
    for seed in range(100):
        jil, python = expression(random.Random(seed), 2)
        clauses = read_condition(jil)
        for values in itertools.product([False, True], repeat=4):
            done = dict(zip("wxyz", values, strict=True))
            is_met = all(any(done[test.name] for test in clause) for clause in clauses)
            assert is_met == eval(python, {}, done), jil


@pytest.mark.parametrize(
    ("condition", "waits", "said"),
    [
        ("SUCCESS (b) & f(c,9999)", ["b", {"task": "c", "ends": "failure"}], ""),
        ("s(b) | d(c) & n(a)", [{"any": ["b", {"task": "c", "ends": "any"}]}], ""),
        ("t(b)", [{"task": "b", "ends": "failure"}], "not only a killed run"),
        ("s(b, 01\\:30)", ["b"], "skipped if that run is too old"),
        ("s(b, 0) & s(c, 36.00)", ["b", "c"], "not by hours"),
        ("e(b) <= 4 & e(c) = 4", ["b", {"task": "c", "ends": "failure"}], "success or failure"),
        ('s(b) & v(GO) = "y & n"', ["b", "GO = y & n (stand-in)"], "what sets it"),
        ("s(b) & s(c^PRD)", ["b", "c^PRD (stand-in)"], "“s(c^PRD)” is not imported"),
        ("s(b) & n(x)", ["b"], "“n(x)” is left out"),
        ("s(b) | n(c)", ["b"], "a lock cannot be one of several"),
        ("s(b) & f(b)", ["b"], "both succeed and fail"),
        ("s(b) & s(a)", ["b", HELD], "makes a cycle"),
        ("s(b) s(c)", [HELD], "cannot be read from “s(c)” on"),
        ("(s(b) &", [HELD], "ends too early"),
        ("(" * 5000 + "s(b)" + ")" * 5000, [HELD], "cannot be read"),
        ("|".join(f"(s(x{n})&s(y{n}))" for n in range(40)), [HELD], "more than 500 waits"),
    ],
    ids=range(16),
)
def test_a_condition_becomes_waits_and_says_what_differs(condition, waits, said):
    imported = Import(job(condition=condition) + OTHERS)

    assert imported.tasks["a"].get("waits_for") == waits
    assert imported.tasks["a"].get("start_when_ready", False) == (waits != [HELD])
    assert said in imported.warning() if said else not imported.warning()
    assert ("latest status however old" in imported.notes) == (waits != [HELD])


def test_two_jobs_that_avoid_a_third_can_still_run_together():
    tasks = Import(job(condition="n(c)") + job("b", condition="n(c)") + job("c")).tasks

    assert [tasks[name]["locks"] for name in "abc"] == [
        ["a or c"],
        ["b or c"],
        ["a or c", "b or c"],
    ]


@pytest.mark.parametrize(
    ("waiter", "awaited", "said"),
    [
        (at("02:00"), at("22:00"), "It is due before “c”"),
        (at("06:00"), at("05:00", days_of_week="mo"), "dates on which “c” is not due"),
        (at("08:00", timezone="Asia/Tokyo"), at("05:00"), "in another zone"),
        ({}, at("05:00,17:00"), "once a date, not after each run of “c”"),
        (at("06:00", days_of_week="mo"), at("05:00"), ""),
    ],
)
def test_where_the_date_gives_another_run_than_the_latest_it_is_said(waiter, awaited, said):
    between = box(condition="s(b)") + job("c", box_name="box")
    imported = Import(job(condition="s(c)", **waiter) + between + job("b", **awaited))

    assert said in imported.warning() if said else not imported.warning()


def test_a_box_runs_its_members_as_autosys_does(night):
    Import(
        job("join", box_name="box", condition="s(left) & s(inner)")
        + job("left", box_name="box")
        + job("right", box_name="inner")
        + box("inner", box_name="box")
        + job("alert", box_name="box", condition="f(left)")
        + box()
        + job("after", condition="s(box)")
    ).activate()

    controls.launch(Task.objects.get(name="box"), "operator")

    assert sorted(night.running()) == ["left", "right"]
    assert night.end("left") == ["right"]
    assert night.end("right") == ["join"]
    assert night.end("join") == ["after"]
    assert Execution.objects.get(task__name="alert").status == "skipped"


def test_a_box_and_a_waiter_get_a_stand_in_for_a_job_that_is_not_imported():
    imported = Import(
        box()
        + job("ftp", job_type="FTP", box_name="box")
        + job("file", job_type="FW", command=None, watch_file="/in/*/x", box_name="box")
        + job("long", command="x" * 200_000, box_name="box")
        + job(box_name="box", condition="s(ftp) & s(file) & s(long)")
    )

    stand_ins = ["ftp (stand-in)", "file (stand-in)", "long (stand-in)"]
    assert list(imported.tasks) == ["box", "a", *stand_ins]
    assert imported.tasks["box"]["group"]["members"] == [*stand_ins, "a"]
    assert imported.tasks["a"]["waits_for"] == stand_ins
    for name in ("ftp", "file", "long"):
        assert f"Its member “{name}” is not imported" in imported.warning("box")


def test_a_job_outside_the_files_is_waited_for_until_it_pings(night, client):
    Import(job(condition="s(b) & s(x^PRD)") + job("b", **at("01:00"))).activate()
    assert night.at("2027-01-04 01:00") == ["b"]
    assert night.end("b") == []

    assert client.get(command("ping_url", "x^PRD (stand-in)")[0].strip()).status_code == 200

    assert night.at("2027-01-04 01:01") == ["a"]


def test_a_success_from_before_the_look_back_starts_nothing():
    task = Import(job(condition="s(b, 1.30) & (s(c, 2) | f(c))") + OTHERS).tasks["a"]

    assert task["preconditions"] == [{"task_succeeded": {"task": "b", "within": "90m"}}]


def test_it_is_said_that_done_is_met_by_a_member_that_never_ran():
    members = {"a": "d(b)", "b": "s(c)", "c": None}
    text = "".join(job(name, box_name="box", condition=it) for name, it in members.items())

    assert "also if “b” is skipped" in Import(box() + text).warning()


def test_boxes_that_are_too_deep_are_divided():
    imported = Import("".join(box(f"b{n}", box_name=f"b{n - 1}") for n in range(MAX_DEPTH + 2)))

    assert "too deep" in imported.warning(f"b{MAX_DEPTH}")
    assert imported.tasks[f"b{MAX_DEPTH}"]["group"]["members"] == [f"b{MAX_DEPTH + 1}"]


def test_any_tangle_of_boxes_and_conditions_applies_with_every_job():
    names = "abcdefg"
    for seed in range(40):
        chance, text = random.Random(seed), ""
        for name in names:
            tests = [f"{chance.choice('ssfdn')}({chance.choice(names)})" for _test in range(3)]
            text += chance.choice([job, box])(
                name,
                box_name=chance.choice([None, chance.choice(names)]),
                condition=chance.choice("&|").join(tests[: chance.randint(0, 3)]),
                **chance.choice([{}, at("01:00"), at("03:00", days_of_week="mo")]),
            )
        assert [name for name in Import(text).tasks if "(" not in name] == list(names), seed
