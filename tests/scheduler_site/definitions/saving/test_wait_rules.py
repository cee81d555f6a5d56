import pytest

from scheduler_site import operations
from scheduler_site.definitions.save import change_task
from scheduler_site.definitions.saving import step_order
from scheduler_site.definitions.task.export import task_definition
from servers.models import Server
from tasks.errors import Refused
from tasks.models import FanOut, Task, Wait
from tests.support.definitions import apply, apply_text, command, problems, refusal, save

pytestmark = pytest.mark.django_db

SOURCE = {"name": "a", "command": "true", "outputs": ["rows"]}
READS = {"parameters": [{"name": "rows", "source": "output", "value": "a.rows"}]}


def task(name, *awaited, **keys):
    return {"name": name, "command": "true", "waits_for": list(awaited), **keys}


def group(name, *members, mode="sequential", **keys):
    return {"name": name, "group": {"mode": mode, "members": list(members)}, **keys}


def named(name):
    return Task.objects.get(name=name)


def test_a_cycle_is_refused_with_its_path_but_the_previous_date_makes_none():
    apply(task("a"), task("b", "a"), task("c", {"any": ["b", {"file": "/in/a"}]}))
    assert problems(task("a", "c")) == {"waits_for[0]": "This makes a cycle: a → c → b → a."}
    assert not named("a").waits.exists()
    assert save(task("a", {"task": "c", "date": "previous"})).changed


def test_members_of_a_parallel_group_may_wait_for_each_other_until_it_is_put_in_order():
    apply(group("g", "a", "x", "b", mode="parallel"), task("a", "b"), task("x"), task("b"))
    assert problems(group("g", "a", "x", "b")) == {
        "group.members[0]": "This makes a cycle: a → b → a. "
        "In the workflow of “g”, “b” cannot end before “a” runs."
    }
    assert save(group("g", "b", "x", "a")).changed


def test_a_task_cannot_wait_for_its_own_step_or_its_ancestor():
    apply(group("top", "g"), group("g", "a"), task("a", dependencies=["b"]), task("b"))
    assert "top → b → a → g → top" in problems(group("top", "g", waits_for=["b"]))["waits_for[0]"]
    assert "“b” is a step of “top”" in problems(task("b", "top"))["waits_for[0]"]


def test_a_cycle_is_found_across_workflows():
    apply(group("g", "a", "b"), group("h", "c"), task("a"), task("b"), task("c", "b"))
    assert "a → h → c → b → a" in problems(task("a", "h"))["waits_for[0]"]


def test_a_parent_that_ends_without_a_dependency_does_not_need_it():
    parent = task("p", dependencies=["side"], warn_on_dependency_error=False)
    apply(parent, task("side", "after"), task("after", "p"))
    (message,) = problems(parent | {"warn_on_dependency_error": True}).values()
    assert "side → after → p → side" in message


def test_the_order_in_one_workflow_says_nothing_of_another():
    apply(group("g", "a", "b"), group("h", "b", "c"), task("a", "c"), task("b"), task("c"))
    assert named("a").waits.get().awaited == named("c")


def test_an_awaited_step_may_occur_only_once_in_the_waiters_workflow():
    apply(group("g", "a", "b"), group("twice", "a", "a"), task("a"), task("b", "a"))
    (message,) = problems(group("top", "g", "twice")).values()
    assert "“a”, which occurs more than once in the workflow of “top”" in message


def test_a_task_that_starts_when_ready_is_no_step_whichever_side_changes():
    apply(task("a"), task("ready", "a", start_when_ready=True), task("b"), group("g", "b"))
    assert "cannot be a step of “g”" in problems(group("g", "ready"))["group.members[0]"]
    assert list(problems(task("b", "a", start_when_ready=True))) == ["start_when_ready"]


def test_a_task_keeps_its_watch_while_another_counts_its_files():
    apply(task("feed", watch={"path": "/in"}), task("load", {"task": "feed", "count": 2}))
    assert "“load” has a “count”" in problems(task("feed"))["watch"]


@pytest.mark.parametrize(
    ("others", "is_accepted"),
    [
        ([task("b", "a", **READS)], True),
        ([group("g", "a", "b")], True),
        ([SOURCE | {"dependencies": ["b"]}], True),
        ([group("g", "h", "b"), group("h", "a", mode="parallel")], True),
        ([group("g", "b", "h", mode="parallel"), group("h", "b", waits_for=["a"])], False),
        ([group("g", "h", "a", mode="parallel"), group("h", "b", waits_for=["a"])], True),
        ([group("g", "b", "a"), group("h", "a", "b")], True),
        ([group("g", "b", "a")], False),
        ([group("g", "a", "b", mode="parallel")], False),
        ([], False),
    ],
)
def test_an_output_is_read_from_an_awaited_task_or_an_earlier_step(others, is_accepted):
    tasks = {each["name"]: each for each in (SOURCE, task("b", **READS), *others)}.values()
    if is_accepted:
        apply(*tasks)
        assert named("b").has_needs
    else:
        assert "tasks[1].parameters[0].value: “b” reads “rows” of “a”" in refusal(apply, *tasks)


def test_what_a_reader_needs_cannot_be_edited_away():
    apply(SOURCE, task("b", **READS), group("g", "a", "b"))
    assert "“b” reads “rows”, which is not in" in problems(task("a"))["outputs"]
    assert "or come after it" in problems(group("g", "b", "a"))["group.members[0]"]
    apply(task("a"), task("b"))


def test_a_rule_that_a_deletion_broke_blocks_no_edit():
    apply(SOURCE, task("b", **READS), group("g", "a", "b"))
    operations.delete(None, [named("g")])
    assert save(task("b", {"file": "/in/a"}, **READS)).changed


def test_a_new_name_is_followed_everywhere_with_one_revision():
    own = {"name": "last", "source": "output", "value": "a.rows"}
    source = SOURCE | {"waits_for": [{"task": "a", "date": "previous"}], "parameters": [own]}
    apply(source, task("b", "a", only_if=[{"task_succeeded": "a"}], **READS), task("c", "a"))
    saved = change_task(named("a"), {"name": "v1.2"}, None)
    assert "These read an output of “a”, and follow its new name: b." in saved.notes
    for each in Task.objects.all():
        definition = task_definition(each)
        assert "'a'" not in str(definition)
        assert "a.rows" not in str(definition)
        assert (each.revision, each.revisions.get(number=2).definition) == (2, definition)
    apply_text(command("export")[0])
    assert {each.revision for each in Task.objects.all()} == {2}


def test_a_wait_outlives_its_task_and_moves_to_a_new_one_of_that_name_when_saved():
    waiter = task("b", "a", **READS)
    apply(SOURCE, waiter)
    old = named("a")
    assert operations.delete(None, [old]) == [
        "These wait for “a”, and stay blocked without it: b.",
        "These read an output of “a”, and fail without it: b.",
    ]
    waiter["waits_for"].append({"file": "/in/a"})
    assert save(waiter).notes == ["“a” is deleted, so this wait is never met."]
    assert "still wait for the deleted task “a”" in save(SOURCE).notes[0]
    assert named("b").waits.first().awaited == old
    assert "the new task of this name" in apply(waiter)
    assert named("b").waits.first().awaited == named("a")


def test_pruning_names_the_waiters_and_takes_no_new_ones():
    apply(task("a"), task("b", "a"), task("c"))
    options = ["--prune"]
    assert "pruning would delete" in refusal(apply, task("b", "a"), task("c", "a"), options=options)
    edited = "tasks: [{name: b, command: x, waits_for: [{task: a, ends: any}]}]"
    assert "These wait for “a”, and stay blocked without it: b." in apply_text(edited, *options)[1]
    assert Wait.objects.get().awaited.deleted_at


def test_a_server_is_kept_for_a_file_wait_until_the_waiter_is_deleted():
    server = {"name": "box", "type": "ftp", "host": "ftp.example.com", "user": "me"}
    waiter = task("b", {"file": "/a", "server": "box"}, for_each={"values": ["x"]})
    apply(waiter, servers=[server])
    mail = {"name": "box", "type": "smtp", "host": "ftp.example.com", "sender": "a@example.com"}
    assert "in use by the task “b”" in refusal(apply, servers=[mail])
    with pytest.raises(Refused, match="in use, by b"):
        operations.delete_servers(None, Server.objects.all())
    with operations.editing(None, stored := Server.objects.get()):
        stored.name = "partner"
        stored.save()
    assert named("b").revisions.get(number=2).definition["waits_for"][0]["server"] == "partner"
    operations.delete(None, [named("b")])
    operations.delete_servers(None, [stored])
    assert (Wait.objects.count(), FanOut.objects.count()) == (0, 0)


def test_a_long_cycle_is_told_in_short():
    chain = [task(f"t{n}", f"t{(n + 1) % 1200}") for n in range(1200)]
    assert "t47 → … → t1199 → t0." in refusal(apply, *chain)


def test_too_many_steps_to_put_in_order_are_refused(monkeypatch):
    monkeypatch.setattr(step_order, "MAX_ORDERED_STEPS", 3)
    apply(group("g", "a", "b"), task("a"), task("b", "a"))
    assert "steps would wait or be waited for" in problems(group("h", "g"))[""]
