"""Each way that the product offers to run a payment, or to go on without it, with one person."""

from datetime import UTC, date, datetime

import pytest
from django.contrib.auth.models import Group, User
from django.core.exceptions import PermissionDenied
from django.core.management import get_commands
from django.test import Client

from reports.models import Message
from scheduler_site import operations
from scheduler_site.definitions.apply import apply_document, export_document
from scheduler_site.definitions.save import change_task
from scheduler_site.definitions.task.export import task_definition
from tasks.errors import Refused
from tasks.models import Approval, Execution, Membership, Project, Revision, Role, Task
from tests.scheduler_site.admin.wizard.form import WizardForm
from tests.support.api import Caller
from tests.support.approvals import EDITS, person
from tests.support.definitions import apply, problems, save

MONDAY = date(2027, 1, 4)


def denied(words):
    return pytest.raises(PermissionDenied, match=words)


def rule_of(name):
    return task_definition(Task.objects.get(name=name)).get("approval")


def logged_in(user):
    client = Client()
    client.force_login(user)
    return client


@pytest.fixture
def run(bank):
    """A group of `check`, `pay`, and then `book`, which writes to the ledger too."""
    save({"name": "check", "command": "true"})
    save({"name": "book", "command": f"echo booked >> {bank.ledger}"})
    return save({"name": "run", "group": {"members": ["check", "pay", "book"]}}).task


@pytest.fixture
def stopped(bank, run, night):
    """`deputy`, an approver, has launched the group and stopped its unapproved payment."""
    operations.launch(bank.deputy, run)
    bank.paid()
    operations.stop(bank.deputy, night.last("pay"))
    return night.last("pay")


@pytest.fixture
def officer(bank):
    """An approver who may launch, and has had no hand in anything."""
    return person("officer", "view", "launch", group=bank.treasury)


# Launching it


def test_a_direct_launch_with_a_token(bank):
    deputy = Caller(bank.deputy)
    launched = deputy("POST tasks/pay/run", status=201)["id"]
    refusal = deputy(f"POST executions/{launched}/approve", status=403)
    assert refusal["detail"] == "pay needs a second person: you launched or resumed it."
    Caller(bank.clerk)(f"POST executions/{launched}/approve", status=403)
    assert bank.paid() == []


@pytest.mark.parametrize(
    "around", [{"group": {"members": ["pay"]}}, {"command": "true", "dependencies": ["pay"]}]
)
def test_as_a_member_or_a_dependency(bank, night, around):
    operations.launch(bank.deputy, save({"name": "wrapper", **around}, bank.deputy).task)
    assert bank.paid() == []
    with denied("you launched"):
        operations.approve(bank.deputy, night.last("pay"))
    operations.approve(bank.signer, night.last("pay"))
    assert bank.paid() == ["100"]


def test_a_backfill_needs_an_approval_for_each_due_time(bank, night):
    task = bank.edit(schedules=[{"times": ["01:00"]}]).task
    first, second = operations.backfill(
        bank.deputy, task, datetime(2027, 1, 2, tzinfo=UTC), datetime(2027, 1, 4, tzinfo=UTC)
    )
    with denied("you launched"):
        operations.approve(bank.deputy, first)
    operations.approve(bank.signer, first)
    assert bank.paid() == ["100"]
    assert Execution.objects.get(pk=second.pk).blocked_by == "approval"


def test_run_again_and_rerun_ask_anew(bank, night):
    operations.approve(bank.signer, operations.launch(bank.clerk, bank.pay))
    assert bank.paid() == ["100"]
    for repeat in (
        lambda: operations.run_again(bank.deputy, night.last("pay")),
        lambda: operations.rerun(bank.deputy, bank.pay, MONDAY),
    ):
        repeat()
        with denied("you launched"):
            operations.approve(bank.deputy, night.last("pay"))
        assert bank.paid() == ["100"]
        operations.reject(bank.signer, night.last("pay"))


def test_resume_from_the_step_asks_anew(bank, run, night):
    launched = operations.launch(bank.clerk, run)
    bank.paid()
    operations.approve(bank.signer, night.last("pay"))
    assert bank.paid() == ["100", "booked"]
    operations.resume_from(bank.deputy, launched, "pay")
    assert bank.paid() == ["100", "booked"]
    with denied("you launched or resumed"):
        operations.approve(bank.deputy, night.last("pay"))


def test_a_resume_by_someone_else_does_not_free_the_launcher(bank, stopped, night):
    operations.resume(bank.clerk, stopped)
    assert bank.paid() == []
    with denied("you launched"):
        operations.approve(bank.deputy, night.last("pay"))


def test_force(bank, night):
    bank.edit(waits_for=[save({"name": "total", "command": "true"}).task.name])
    operations.force(bank.deputy, operations.launch(bank.clerk, bank.pay))
    assert bank.paid() == []
    assert night.last("pay").blocked_by == "approval"


def test_a_hold_comes_first_and_its_release_approves_nothing(bank, night):
    launched = operations.launch(bank.clerk, bank.pay)
    operations.hold(bank.clerk, bank.pay)
    with pytest.raises(Refused, match="other waits"):
        operations.approve(bank.signer, launched)
    operations.release(bank.clerk, bank.pay)
    assert bank.paid() == []
    operations.approve(bank.signer, launched)
    assert bank.paid() == ["100"]


def test_a_report_that_runs_the_same_maintain(bank):
    guarded = {"name": "settle", "maintain": "settle", "approval": {"by": ["treasury"]}}
    apply(guarded, maintains=[{"name": "settle", "sql": "SELECT 1"}])
    report = {"type": "maintain", "maintain": "settle", "when": ["ok"]}
    other = save({"name": "other", "command": "true", "reports": [report]}, bank.clerk).task
    operations.launch(bank.clerk, other)
    bank.paid()
    bank.deliver()
    assert "no report may run it" in Message.objects.undelivered().get().error


# Launching it, or choosing its values, from afar


@pytest.mark.parametrize("scheduled", ["pay", "run"])
def test_scheduling_it_or_its_workflow(bank, night, scheduled):
    if scheduled == "run":
        save({"name": "run", "group": {"members": ["pay"]}})
    task = Task.objects.get(name=scheduled)
    change_task(task, {"schedules": [{"times": ["01:00"]}]}, bank.deputy)
    change_task(task, {"description": "Harmless"}, bank.clerk)
    night.at("2027-01-04 01:00")
    with denied("last changed when it is launched"):
        operations.approve(bank.deputy, night.last("pay"))
    assert Message.objects.get().user_ids == [bank.signer.pk]

    operations.reject(bank.deputy, night.last("pay"))
    operations.launch(bank.clerk, task)
    bank.paid()
    operations.approve(bank.deputy, night.last("pay"))
    assert bank.paid() == ["100"]


@pytest.mark.parametrize(
    "change", [{"parameters": [{"name": "amount", "value": "999"}]}, {"dependencies": ["pay"]}]
)
def test_changing_the_workflow_around_it(bank, night, change):
    steps = [] if "dependencies" in change else ["pay"]
    parent = save({"name": "parent", "command": "true", "dependencies": steps}).task
    change_task(parent, change, bank.deputy)
    operations.launch(bank.clerk, parent)
    bank.paid()
    with denied("its place or its values in its workflow"):
        operations.approve(bank.deputy, night.last("pay"))


def test_launching_what_makes_it_ready(bank, night):
    first = save({"name": "first", "command": "true"}).task
    save({"name": "second", "command": "true", "waits_for": ["first"], "start_when_ready": True})
    bank.edit(waits_for=["second"], start_when_ready=True)
    operations.launch(bank.deputy, first)
    assert bank.paid() == []
    with denied("what starts it"):
        operations.approve(bank.deputy, night.last("pay"))
    operations.approve(bank.signer, night.last("pay"))
    assert bank.paid() == ["100"]


@pytest.fixture
def total(bank):
    """`pay` takes its amount from this task."""
    rate = {"name": "rate", "source": "variable", "value": "1"}
    task = save({"name": "total", "command": "true", "outputs": ["sum"], "parameters": [rate]}).task
    amount = {"name": "amount", "source": "output", "value": "total.sum"}
    bank.edit(waits_for=["total"], parameters=[amount])
    return task


@pytest.mark.parametrize("hand", ["variable", "set_ok", "edit", "none"])
def test_supplying_the_output_that_it_reads(bank, night, total, hand):
    if hand == "edit":
        change_task(total, {"command": "date"}, bank.deputy)
    launched = operations.launch(bank.clerk, bank.pay)
    operations.launch(bank.deputy, total, {"rate": "9" if hand == "variable" else "1"})
    night.end("total", "error" if hand == "set_ok" else "ok", outputs={"sum": "999"})
    if hand == "set_ok":
        operations.set_ok(bank.deputy, night.last("total"), "By hand", {"sum": "999"})
    if hand != "none":
        with denied("whose output it reads"):
            operations.approve(bank.deputy, launched)
    operations.approve(bank.deputy if hand == "none" else bank.signer, launched)
    assert bank.paid() == ["999"]


def test_supplying_it_through_an_earlier_step(bank, night, total):
    source = save({"name": "source", "command": "true", "outputs": ["rate"]}).task
    rate = {"name": "rate", "source": "output", "value": "source.rate"}
    change_task(total, {"waits_for": ["source"], "parameters": [rate]}, None)
    operations.launch(bank.clerk, source)
    night.end("source", "error")
    operations.set_ok(bank.deputy, night.last("source"), "By hand", {"rate": "9"})
    run = save({"name": "run", "group": {"members": ["total", "pay"]}}).task
    operations.launch(bank.clerk, run)
    night.end("total", outputs={"sum": "999"})
    with denied("gave a value"):
        operations.approve(bank.deputy, night.last("pay"))


@pytest.mark.parametrize("repair", ["rerun", "run_again", "set_ok", "other_values"])
def test_repairing_what_was_due_anyway_bars_only_who_chose_a_value(bank, night, total, repair):
    schedule = {"times": ["01:00"], "parameters": {"rate": "2"}}
    change_task(total, {"schedules": [schedule]}, None)
    change_task(bank.pay, {"start_when_ready": True}, None)
    night.at("2027-01-04 01:00")
    night.end("total", "error")
    failed = night.last("total")
    if repair == "set_ok":
        operations.set_ok(bank.deputy, failed, "It did its work")
    else:
        if repair == "rerun":
            operations.rerun(bank.deputy, total, MONDAY, downstream=True)
        else:
            operations.run_again(
                bank.deputy, failed, {} if repair == "run_again" else {"rate": "9"}
            )
        night.end("total", outputs={"sum": "5"})
    if repair == "other_values":
        with denied("gave a value"):
            operations.approve(bank.deputy, night.last("pay"))
    else:
        assert not operations.approve(bank.deputy, night.last("pay")).is_repeat


def test_repairing_what_ones_own_launch_made_ready(bank, night):
    first = save({"name": "first", "command": "true"}).task
    ready = {"command": "true", "waits_for": ["first"], "start_when_ready": True}
    second = save({"name": "second", **ready}).task
    bank.edit(waits_for=["second"], start_when_ready=True)
    operations.launch(bank.deputy, first)
    night.end("first")
    night.end("second", "error")
    operations.rerun(bank.deputy, second, MONDAY)
    night.end("second")
    with denied("what starts it"):
        operations.approve(bank.deputy, night.last("pay"))


def test_changing_the_rest_of_its_workflow_bars_nobody(bank, night, run):
    change = {"group": {"members": ["pay", "book"]}, "parameters": [{"name": "x", "value": "1"}]}
    change_task(run, change, bank.deputy)
    operations.launch(bank.clerk, run)
    bank.paid()
    operations.approve(bank.deputy, night.last("pay"))
    assert bank.paid() == ["100", "booked"]


def test_setting_a_step_beside_it_to_ok_afterwards_bars_nobody(bank, night):
    save({"name": "check", "command": "false"})
    group = {"mode": "parallel", "members": ["check", "pay"]}
    operations.launch(bank.clerk, save({"name": "run", "group": group}).task)
    night.end("check", "error")
    night.at("2027-01-04 01:00")
    operations.set_ok(bank.deputy, night.last("check"), "Looks right")
    operations.approve(bank.deputy, night.last("pay"))
    assert bank.paid() == ["100"]


def test_two_approvers_may_each_approve_the_others_workflow(bank, night, total, officer):
    run = save({"name": "run", "group": {"members": ["total", "pay"]}}).task
    for launcher, approver in [(bank.deputy, officer), (officer, bank.deputy)]:
        operations.launch(launcher, run)
        night.end("total", outputs={"sum": launcher.username})
        operations.approve(approver, night.last("pay"))
        bank.paid()
    assert bank.paid() == ["deputy", "officer"]


def test_a_rerun_of_what_it_waits_for(bank, night, total):
    operations.launch(bank.clerk, total)
    night.end("total", outputs={"sum": "5"})
    operations.approve(bank.signer, operations.launch(bank.clerk, bank.pay))
    bank.paid()
    operations.rerun(bank.deputy, total, MONDAY, downstream=True)
    night.end("total", outputs={"sum": "5"})
    assert bank.paid() == ["5"]
    with denied("you launched"):
        operations.approve(bank.deputy, night.last("pay"))


def test_as_the_handler_of_a_failure(bank, night):
    broken = save({"name": "broken", "command": "false"}).task
    bank.edit(waits_for=[{"task": "broken", "ends": "failure"}], start_when_ready=True)
    operations.launch(bank.deputy, broken)
    assert bank.paid() == []
    with denied("what starts it"):
        operations.approve(bank.deputy, night.last("pay"))


# Going on without it


def test_set_ok(bank, stopped, night, officer):
    for user, why in [(bank.clerk, "approvers"), (bank.deputy, "launched"), (None, "command line")]:
        for execution in (stopped, night.last("run")):
            with denied(why):
                operations.set_ok(user, execution, "Paid by hand")
    assert bank.paid() == []
    operations.set_ok(officer, stopped, "Paid by hand")
    assert bank.paid() == ["booked"]


def test_done(bank, stopped, night, officer):
    for user, why in [(bank.clerk, "approvers"), (bank.deputy, "launched"), (None, "command line")]:
        for execution in (stopped, night.last("run")):
            with denied(why):
                operations.resume(user, stopped, done={execution.pk: "Paid by hand"})
    assert bank.paid() == []
    operations.resume(officer, stopped, done={stopped.pk: "Paid by hand"})
    assert bank.paid() == ["booked"]


def test_a_run_that_was_approved_needs_no_approver_to_be_put_right(bank, run, night):
    bank.edit(command="false")
    save({"name": "book", "command": "false"})
    operations.launch(bank.clerk, run)
    bank.paid()
    operations.approve(bank.signer, night.last("pay"))
    bank.paid()
    operations.set_ok(bank.clerk, night.last("pay"), "The bank has it")
    bank.paid()
    assert night.ending("book") == "error"
    operations.set_ok(bank.clerk, night.last("run"), "Booked by hand")
    assert night.last("run").has_succeeded


def test_setting_an_earlier_step_to_ok(bank, night):
    save({"name": "check", "command": "false"})
    bank.edit(waits_for=["check"])
    save({"name": "slow", "command": "true"})
    group = {"mode": "parallel", "members": ["check", "pay", "slow"]}
    operations.launch(bank.clerk, save({"name": "run", "group": group}).task)
    night.end("check", "error")
    operations.set_ok(bank.deputy, night.last("check"), "Looks right")
    assert night.last("run").is_live
    with denied("set a step of its workflow to OK"):
        operations.approve(bank.deputy, night.last("pay"))


def test_skip(bank, run, officer):
    operations.launch(bank.deputy, run)
    for user, why in [(bank.clerk, "approvers"), (bank.deputy, "launched"), (None, "command line")]:
        for task in (bank.pay, run):
            with denied(why):
                operations.skip(user, task, MONDAY)
    assert bank.paid() == []
    operations.skip(officer, bank.pay, MONDAY)
    assert bank.paid() == ["booked"]
    assert not Approval.objects.awaited().exists()


def test_skipping_first_and_launching_then(bank, run, night):
    operations.skip(bank.deputy, bank.pay, MONDAY)
    operations.launch(bank.deputy, run)
    assert bank.paid() == []
    assert night.last("pay").blocked_by == "approval"


def test_deactivating_the_step_or_a_group_around_it(bank, run):
    save({"name": "outer", "group": {"members": ["run"]}})
    for task in (bank.pay, run):
        with denied("Manage members"):
            operations.set_active(bank.clerk, [task], False)
        with denied("Manage members"):
            change_task(task, {"active": False}, bank.clerk)
    operations.set_active(bank.clerk, [Task.objects.get(name="book")], False)
    operations.set_active(bank.manager, [bank.pay], False)


def test_pausing_the_step(bank, run):
    operations.pause(bank.clerk, [bank.pay])
    operations.launch(bank.clerk, run)
    assert bank.paid() == []


# Changing it


def test_an_edit_after_approving(bank, night):
    launched = operations.launch(bank.clerk, bank.pay)
    operations.approve(bank.signer, launched)
    bank.edit(bank.clerk, command=f"echo edited >> {bank.ledger}")
    assert bank.paid() == []
    assert night.last("pay").blocked_by == "approval"


@pytest.mark.parametrize(
    "change",
    [
        {"command": "echo other"},
        {"directory": "/srv"},
        {"parameters": [{"name": "amount", "value": "999"}]},
        {"schedules": [{"times": ["09:00"], "parameters": {"amount": "999"}}]},
    ],
    ids=lambda change: next(iter(change)),
)
def test_changing_what_it_runs_and_having_someone_else_touch_it(bank, change):
    bank.edit(bank.deputy, **change)
    bank.edit(bank.clerk, **change, description="Harmless", retries=1)
    launched = operations.launch(bank.clerk, bank.pay)
    with denied("last changed what it runs"):
        operations.approve(bank.deputy, launched)
    # Revisions that an earlier version stored are judged by their definitions.
    Revision.objects.update(changes_work=None)
    with denied("last changed what it runs"):
        operations.approve(bank.deputy, launched)

    bank.edit(bank.clerk, command="echo the clerk's")
    assert not operations.approve(bank.deputy, launched).is_repeat


def test_changing_only_a_secret(bank):
    for user, text in [(bank.clerk, "first-account"), (bank.deputy, "second-account")]:
        bank.edit(user, parameters=[{"name": "account", "type": "secret", "value": text}])
    with denied("last changed"):
        operations.approve(bank.deputy, operations.launch(bank.clerk, bank.pay))


def test_changing_its_sql(bank, admin_user):
    admin_user.groups.add(bank.treasury)
    guarded = {"name": "settle", "maintain": "settle", "approval": {"by": ["treasury"]}}
    apply(guarded, maintains=[{"name": "settle", "sql": "SELECT 1"}])
    operations.save_entry(admin_user, "maintains", {"name": "settle", "sql": "SELECT 2"})
    with denied("last changed its SQL"):
        operations.approve(admin_user, operations.launch(None, Task.objects.get(name="settle")))


def test_moving_its_server(bank, admin_user):
    admin_user.groups.add(bank.treasury)
    server = {"name": "till", "type": "ssh", "host": "a.example.com", "user": "u", "password": "p"}
    apply(bank.definition | {"server": "till"}, servers=[server])
    launched = operations.launch(bank.clerk, bank.pay)
    operations.approve(admin_user, launched)
    operations.save_entry(admin_user, "servers", server | {"host": "b.example.com"})
    with denied("address of its server"):
        operations.approve(admin_user, launched)
    assert Approval.objects.awaited().get().pk == launched.pk


def test_setting_a_property_of_a_member(bank, admin_user):
    admin_user.groups.add(bank.treasury)
    operations.save_entry(admin_user, "properties", {"key": "limit", "value": "999"})
    bank.edit(approval="none", parameters=[{"name": "x", "source": "property", "value": "limit"}])
    run = save({"name": "run", "group": {"members": ["pay"]}, "approval": {"by": ["treasury"]}})
    with denied("last set a property"):
        operations.approve(admin_user, operations.launch(bank.clerk, run.task))


def test_editing_a_member_once_the_approved_group_has_started(bank, run, night):
    bank.edit(approval="none")
    change_task(run, {"approval": {"by": ["treasury"]}}, None)
    operations.approve(bank.signer, operations.launch(bank.clerk, run))
    assert night.running() == ["check"]
    bank.edit(bank.clerk, approval="none", command=f"echo edited >> {bank.ledger}")
    night.engine.finish(night.last("check"), "ok")
    assert bank.paid() == []
    assert "not what was approved" in night.why("pay")

    resumed = operations.resume(bank.clerk, night.last("run"))
    assert bank.paid() == []
    operations.approve(bank.signer, resumed)
    assert bank.paid() == ["edited", "booked"]


def test_a_member_needs_its_own_approval_beside_its_groups(bank, run, night):
    change_task(run, {"approval": {"by": ["treasury"]}}, None)
    operations.approve(bank.signer, operations.launch(bank.clerk, run))
    assert bank.paid() == []
    operations.approve(bank.signer, night.last("pay"))
    assert bank.paid() == ["100", "booked"]


def test_leaving_the_key_out_keeps_it(bank):
    without = {key: value for key, value in bank.definition.items() if key != "approval"}
    apply(without)
    Caller(bank.clerk)("PUT tasks/pay", without | {"retries": 1})
    assert rule_of("pay") == {"by": ["treasury"]}
    assert apply_document(export_document(), None).changes == []


@pytest.mark.parametrize(
    "weaker",
    [
        "none",
        False,
        {"by": ["treasury", "clerk"], "within": "1h"},
        {"by": ["clerk"], "within": "1h"},
        {"by": ["treasury"], "within": "2h"},
        {"by": ["treasury"]},
    ],
    ids=str,
)
def test_weakening_it_by_an_edit_or_by_apply(bank, weaker):
    bank.edit(bank.clerk, approval={"by": ["treasury"], "within": "1h"})
    definition = bank.definition | {"approval": weaker}
    Caller(bank.clerk)("PUT tasks/pay", definition, 403)
    with denied("Manage members"):
        apply_document({"tasks": [definition]}, bank.clerk)
    assert rule_of("pay") == {"by": ["treasury"], "within": "1h"}
    apply_document({"tasks": [definition]}, bank.manager)
    assert rule_of("pay") == (weaker if isinstance(weaker, dict) else None)


def test_deleting_pruning_moving_and_reverting(bank):
    other = Project.objects.create(name="other", unrestricted=True)
    Membership.objects.create(user=bank.clerk, project=other, role=Role.objects.get(name="owner"))
    bank.edit(retries=1)
    stay = {"name": "stay", "project": "default", "command": "true"}
    for way in (
        lambda user: operations.revert(user, bank.pay, 1),
        lambda user: apply_document({"tasks": [stay]}, user, prune=True),
        lambda user: operations.delete(user, [bank.pay]),
        lambda user: bank.edit(user, project="other"),
    ):
        with denied("Manage members"):
            way(bank.clerk)
    assert Task.objects.get(name="pay").revision == 2
    operations.delete(bank.manager, [bank.pay])


def test_reverting_to_before_the_approval_keeps_it(bank):
    save({"name": "wire", "command": "true"})
    wire = save({"name": "wire", "command": "date", "approval": {"by": ["treasury"]}}).task
    operations.revert(bank.manager, wire, 1)
    assert rule_of("wire") == {"by": ["treasury"]}


def test_a_rename(bank):
    change_task(bank.pay, {"name": "tip"}, bank.clerk)
    operations.launch(bank.clerk, bank.pay)
    assert bank.paid() == []


def test_a_copy_and_the_wizard(bank):
    clerk = logged_in(bank.clerk)
    copy = WizardForm(clerk, query=f"?copy={bank.pay.pk}")
    kept = dict(copy.values)
    for form in (copy, WizardForm(clerk, bank.pay)):
        form.fill(approval__by="")
        assert "Manage members" in clerk.post(form.url, form.values).text
    copy.values = kept
    assert rule_of(copy.save().name) == rule_of("pay") == {"by": ["treasury"]}

    WizardForm(logged_in(bank.manager), bank.pay).fill(approval__by="").save()
    assert rule_of("pay") is None


def test_importing_a_crontab_leaves_it_as_it_is(bank):
    bank.edit(command="/opt/pay")
    clerk = logged_in(bank.clerk)
    data = {"crontab": "0 6 * * * /opt/pay\n", "project": bank.pay.project_id}
    preview = clerk.post("/import/crontab/", data)
    clerk.post("/import/crontab/", data | {"previewed": preview.context["digest"]})
    assert Task.objects.exclude(name="pay").get().name.startswith("pay")
    assert (rule_of("pay"), Task.objects.get(name="pay").revision) == ({"by": ["treasury"]}, 2)


def test_naming_oneself_to_read_a_hidden_command(bank):
    blind = person("blind", *(each for each in EDITS if each != "view_commands"))
    secret = save({"name": "secret", "command": "true"}).task
    with denied("View commands"):
        change_task(secret, {"approval": {"by": ["blind"]}}, blind)


# Being someone special


def test_an_administrator_and_the_command_line(bank, admin_user):
    launched = operations.launch(admin_user, bank.pay)
    with denied("one of the approvers"):
        operations.approve(admin_user, launched)
    admin_user.groups.add(bank.treasury)
    with denied("you launched"):
        operations.approve(admin_user, launched)
    with operations.changing(admin_user, admin_user):
        admin_user.username = "someone-else"
        admin_user.save()
    with denied("you launched"):
        operations.approve(admin_user, launched)
    with denied("command line"):
        operations.approve(None, launched)
    assert not {"approve", "reject"} & get_commands().keys()


def test_taking_an_approvers_name(bank):
    with operations.changing(None, bank.treasury):
        bank.treasury.name = "finance"
        bank.treasury.save()
    assert rule_of("pay") == {"by": ["finance"]}
    launched = operations.launch(bank.clerk, bank.pay)
    for namesake in (
        person("finance", "view"),
        person("other", "view", group=Group.objects.create(name="treasury")),
    ):
        with denied("one of the approvers"):
            operations.approve(namesake, launched)
    with pytest.raises(Refused, match="without an approver"):
        operations.delete_accounts(None, [bank.treasury])
    operations.approve(bank.signer, launched)


def test_the_group_counts_as_it_is_at_the_decision(bank):
    launched = operations.launch(bank.clerk, bank.pay)
    bank.treasury.user_set.set([bank.clerk, bank.manager])
    for user, why in [(bank.signer, "one of the approvers"), (bank.clerk, "you launched")]:
        with denied(why):
            operations.approve(user, launched)
    operations.approve(bank.manager, launched)
    bank.treasury.user_set.remove(bank.manager)
    assert bank.paid() == ["100"]


def test_an_approver_who_is_inactive_or_has_left_the_project(bank):
    launched = operations.launch(bank.clerk, bank.pay)
    Membership.objects.filter(user=bank.signer).delete()
    User.objects.filter(pk=bank.deputy.pk).update(is_active=False)
    for user in (bank.signer, bank.deputy):
        with pytest.raises(PermissionDenied):
            operations.approve(user, launched)


@pytest.mark.parametrize(
    ("approval", "place", "words"),
    [
        ({}, "approval.by", "Name the groups or users"),
        ({"by": ["nobody"]}, "approval.by", "no group or user named"),
        ({"by": ["clerk"]}, "approval.by", "both a group and a user"),
        ({"by": ["treasury"], "within": "soon"}, "approval.within", ""),
        (True, "approval", "Give keys"),
    ],
)
def test_a_rule_that_would_not_hold_is_refused(bank, approval, place, words):
    Group.objects.create(name="clerk")
    assert words in problems(bank.definition | {"approval": approval})[place]
