"""An approval against a real server, worker and mail server: on a phone, and by two at once."""

import re
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from dueline import Client
from tests.support.homes import python
from tests.support.parts import wait_for
from tests.support.site import ADMIN_PASSWORD

APPROVERS = f"""
treasury = Group.objects.create(name="treasury")
role, project = Role.objects.get(name="viewer"), Project.objects.get(name="default")
Membership.objects.create(group=treasury, role=role, project=project)
for name in ("ann", "bob"):
    User.objects.create_user(name, f"{{name}}@example.com", {ADMIN_PASSWORD!r}).groups.add(treasury)
"""


def test_a_mailed_link_is_approved_on_a_phone_and_two_at_once_pay_once(
    site, page, mail_server, tmp_path
):
    ledger = tmp_path / "ledger"
    python(site, APPROVERS)
    report = {"type": "email", "when": ["approval"], "server": "mail", "users": ["ann"]}
    pay = {
        "name": "pay",
        "command": f'echo "$amount" >> {ledger}',
        "parameters": [{"name": "amount", "source": "variable"}],
        "approval": {"by": ["treasury"], "within": "2h"},
        "reports": [report],
    }
    site.apply(pay, servers=[{"name": "mail", **mail_server.definition}])
    address = site.serve()
    first = site.run("pay", "-p", "amount=250")
    (mail,) = wait_for(lambda: mail_server.received_by("ann@example.com"))
    link = re.search(r"http://\S+", mail.get_body("plain").get_content())[0]

    page.set_viewport_size({"width": 375, "height": 667})
    page.goto(link)
    page.fill("[name=username]", "ann")
    page.fill("[name=password]", ADMIN_PASSWORD)
    page.get_by_role("button", name="Log in").click()
    expect(page.get_by_text("250", exact=True)).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.get_by_role("button", name="Approve", exact=True).dblclick()
    assert site.ended(first)["status"] == "ok"

    second = site.run("pay", "-p", "amount=7")

    def approve(token):
        with Client(address, token=token, timeout=120) as client:
            return client.approve(second)

    tokens = [site.call("token", name).stdout for name in ("ann", "bob")]
    with ThreadPoolExecutor() as pool:
        receipts = list(pool.map(approve, tokens))
    assert sorted(each.repeated for each in receipts) == [False, True]
    assert receipts[0].acted_by == receipts[1].acted_by
    assert site.ended(second)["status"] == "ok"
    assert ledger.read_text().split() == ["250", "7"]
