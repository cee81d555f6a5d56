"""A payments operator's night on two real workers: it breaks, says why, and is put right."""

from datetime import UTC, datetime, timedelta

from tests.support.parts import wait_for

OPS = "ops@example.com"


def test_a_failure_holds_the_batch_until_its_date_is_put_right(site, sshd, mail_server, tmp_path):
    fixed, journal = tmp_path / "fixed", tmp_path / "journal"
    for name in ("east", "west"):
        site.worker("--name", name)
    now = datetime.now(UTC)
    # The day starts twelve hours from now, so that no date changes during the test.
    day, day_starts = (now - timedelta(hours=12)).date(), now + timedelta(hours=12)
    due_at_once = [{"every": "30d"}]
    shared = {"project": "pay", "time_zone": "UTC"}
    site.apply(
        {
            "name": "extract",
            "server": "box",
            "command": f'test -e {fixed} && printf "banks=%s\\n" a b c >> "$DUELINE_OUTPUT"',
            "outputs": ["banks"],
            "schedules": due_at_once,
            **shared,
        },
        {
            "name": "pay",
            "command": f'echo "$bank $DUELINE_BUSINESS_DATE" >> {journal}',
            "waits_for": ["extract", {"file": f"{tmp_path}/go-*", "server": "box", "settle": "1s"}],
            "parameters": [{"name": "banks", "source": "output", "value": "extract.banks"}],
            "for_each": {"lines_of": "banks", "as": "bank"},
            "uses": {"gateway": 1},
            "schedules": due_at_once,
            **shared,
        },
        {
            "name": "month-end",
            "command": "false",
            "only_if": [{"file_exists": str(tmp_path / "month-end")}],
            "waits_for": ["pay"],
            "start_when_ready": True,
            **shared,
        },
        {
            "name": "deliver",
            "command": f"echo delivered >> {journal}",
            "waits_for": ["month-end"],
            "start_when_ready": True,
            **shared,
        },
        pools=[{"name": "gateway", "size": 2}],
        servers=[sshd.definition(), {"name": "mail", **mail_server.definition}],
        projects=[
            {
                "name": "pay",
                "day_starts": f"{day_starts:%H:%M}",
                "worker_host": True,
                "servers": ["box", "mail"],
                "reports": [{"type": "email", "server": "mail", "to": [OPS]}],
            }
        ],
    )
    (tmp_path / "go-1").touch()

    (mail,) = wait_for(lambda: mail_server.mails)
    assert mail["Subject"] == "extract: ERROR"
    assert "deliver" in mail.get_body(["plain"]).get_content()
    assert "pay waits for extract, which failed at" in site.call("why", "pay").stdout
    assert not journal.exists()

    fixed.touch()
    site.call("run", "extract", "--date", day)
    wait_for(lambda: [row for row in site.history("deliver") if row["status"] == "ok"])
    *paid, last = journal.read_text().splitlines()
    assert (sorted(paid), last) == ([f"{bank} {day}" for bank in "abc"], "delivered")
    assert [row["reason"] for row in site.history("month-end")] == ["not_needed"]
    assert len(mail_server.mails) == 1
