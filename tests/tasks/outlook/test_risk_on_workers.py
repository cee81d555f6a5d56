"""The warning on real workers, with their own process for the simulation."""

from datetime import UTC, datetime, timedelta

from tests.support.parts import wait_for


def test_two_workers_mail_one_warning_and_a_successor_does_not_repeat_it(site, mail_server):
    now = datetime.now(UTC)

    def time_in(hours):
        return f"{now + timedelta(hours=hours):%H:%M}"

    def doomed(name):
        return {
            "name": name,
            "command": "true",
            "schedules": [{"times": [time_in(1)]}],
            "day_starts": time_in(-1),
            "time_zone": "UTC",
            "expected": "2h",
            "deadline": time_in(2),
            "reports": [
                {"type": "email", "when": ["at_risk"], "server": "mail", "to": ["o@x.org"]}
            ],
        }

    servers = [{"name": "mail", **mail_server.definition}]
    site.apply(doomed("load"), servers=servers)
    first = site.worker("--name", "first")
    wait_for(lambda: mail_server.mails)
    site.worker("--name", "second")
    site.apply(doomed("settle"), servers=servers)

    first.end()

    wait_for(lambda: len(mail_server.mails) > 1)
    assert [sent["Subject"] for sent in mail_server.mails] == ["load: AT_RISK", "settle: AT_RISK"]
    text = mail_server.mails[0].get_body(["plain"]).get_content()
    assert f"expected to end at {time_in(3)}, about 1 h after its deadline, {time_in(2)}." in text
