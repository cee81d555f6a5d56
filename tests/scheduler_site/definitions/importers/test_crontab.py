import pytest
from django.core.exceptions import ValidationError

from scheduler_site.definitions.importers.crontab import MAX_BYTES, read_crontab

CRONTAB = """\
# Edit this file to introduce tasks to be run by cron.
# m h  dom mon dow   command
# Nightly dump
0 2 * * *\tcd /srv && /usr/bin/flock -n /tmp/dump.lock ./dump.sh  "$GREETING" # kept

SHELL=/bin/bash
GREETING = "hello  there "
DB_PASSWORD='p#ss'
CRON_TZ=Europe/Madrid
MAILTO=ops@example.com, dba@example.com
@daily date "+\\%F"
MAILTO=""
GREETING=bye
  */5  8-18 * * Mon-Fri cat%one%two
"""


def read(text, **options):
    document, notes, _fates = read_crontab(text, **options)
    return document["tasks"], "\n".join(notes)


def test_a_job_arrives_inactive_and_with_cron_s_ways():
    tasks, _notes = read(CRONTAB, server="db1")
    assert tasks[0].pop("name").startswith("dump-")
    assert tasks[0] == {
        "description": "Nightly dump",
        "active": False,
        "schedules": [{"cron": "0 2 * * *"}],
        "command": 'cd /srv && /usr/bin/flock -n /tmp/dump.lock ./dump.sh  "$GREETING" # kept',
        "directory": "~",
        "timeout": "none",
        "overlap": "allow",
        "server": "db1",
    }


def test_a_variable_applies_to_the_lines_below_it():
    (_first, second, third), _notes = read(CRONTAB, mail_server="mail")
    assert (second["shell"], second["time_zone"]) == ("/bin/bash", "Europe/Madrid")
    assert second["parameters"] == [
        {"name": "GREETING", "value": "hello  there "},
        {"name": "DB_PASSWORD", "value": "p#ss", "type": "secret"},
    ]
    to = ["ops@example.com", "dba@example.com"]
    assert second["reports"] == [{"type": "email", "when": ["output"], "server": "mail", "to": to}]
    assert third["parameters"][0]["value"] == "bye"
    assert "reports" not in third


def test_windows_line_ends_change_nothing():
    assert read("\ufeff" + CRONTAB.replace("\n", "\r\n")) == read(CRONTAB)


@pytest.mark.parametrize(
    ("typed", "command", "stdin"),
    [
        (r'date "+\%F"', 'date "+%F"', None),
        ("cat%one%two", "cat", "one\ntwo\n"),
        (r"cat%100\%%", "cat", "100%\n"),
        (r"A=1 printf 'a\n' \;", r"A=1 printf 'a\n' \;", None),
    ],
)
def test_a_percent_sign_starts_standard_input_unless_escaped(typed, command, stdin):
    [task], _notes = read(f"* * * * * {typed}")
    assert (task["command"], task.get("stdin")) == (command, stdin)


@pytest.mark.parametrize(
    ("system", "command", "note"),
    [(True, "echo hi", "cron ran it as root"), (False, "root echo hi", "(--system)")],
)
def test_the_user_column_is_never_guessed(system, command, note):
    [task], notes = read("17 * * * * root echo hi", system=system)
    assert task["command"] == command
    assert note in notes


def test_jobs_with_one_command_get_distinct_names_in_any_crontab():
    tasks = read("@daily tidy\n@daily tidy\n@hourly tidy")[0] + read("@daily tidy -f")[0]
    assert len({task["name"] for task in tasks}) == 4


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("@reboot start", "Line 1: not carried over. @reboot"),
        ("\n61 * * * * x", "Line 2: not carried over. “61”"),
        ("* * * * * * x", "more than five time fields"),
        ("tidy up", "neither a variable"),
        ("#0 3 * * * old", "commented out"),
        ("CRON_TZ=Mars\n@daily x", "Line 2: not carried over. “Mars” is not a time zone"),
        ("MAILTO=root", "“root” is no email address"),
        ("MAILTO=ops@example.com", "--mail-server"),
        ("RANDOM_DELAY=5", "no counterpart"),
        ("MY-NAME=x", "cannot be the name of a parameter"),
        ("PATH=$PATH:/opt", "not expanded"),
    ],
)
def test_what_is_not_carried_over_is_noted(text, note):
    tasks, notes = read(text)
    assert tasks == []
    assert note in notes


def test_an_oversized_crontab_is_refused():
    with pytest.raises(ValidationError, match="1 MB"):
        read("#" * (MAX_BYTES + 1))


def test_variables_copied_past_what_apply_reads_are_refused():
    variables = "".join(f"V{number}={'x' * 5000}\n" for number in range(100))
    with pytest.raises(ValidationError, match=r"By line 200 .* Import the crontab in parts"):
        read(variables + "@daily x\n" * 10_000)


def test_a_name_tells_apart_variables_and_projects_but_tells_nothing_of_a_secret():
    def name(above, **options):
        return read(f"{above}\n@daily tidy", **options)[0][0]["name"]

    names = [name(above) for above in ("", "DB=hr", "DB=sales", "CRON_TZ=Asia/Tokyo")]
    assert len({*names, name("", project="payroll")}) == 5
    assert name("DB_PASSWORD=one") == name("DB_PASSWORD=two")


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("cd /srv && venv/bin/python manage.py clearsessions >> log 2>&1", "clearsessions"),
        ("/srv/manage.py --settings=shop.live send_mail", "send_mail"),
        ("docker exec web python3 manage.py reindex --all", "reindex"),
        ("poetry run django-admin reindex", "reindex"),
        ("python manage.py > out", "manage"),
        ("php8.2 /var/www/artisan schedule:run", "schedule-run"),
        ("bundle exec rake db:backup", "db-backup"),
        ("npm --prefix /srv/shop run digest", "digest"),
        ("python3 -m reports.daily", "reports-daily"),
        ("sudo -u postgres pg_dump shop", "pg_dump"),
        ("if [ -x /opt/tidy ]; then /opt/tidy; fi", "tidy"),
        ("logger make it so", "logger"),
    ],
)
def test_a_task_is_named_for_what_its_command_does(command, name):
    [task], _notes = read(f"@daily {command}")
    assert task["name"].rpartition("-")[0] == name


@pytest.mark.parametrize(
    "heading",
    [
        "# min hour day month weekday command",
        "#MIN\tHOUR\tDOM\tMON\tDOW\tCMD",
        "# Minute (0-59) | Hour (0-23) | Day of Month | Month | Day of Week | Command",
        "# .---------- minute (0 - 59)\n# |  .------- hour (0 - 23)\n# |  |\n",
        "# ┌───── minute (0 - 59)\n# │ │ │ │ ┌───── day of the week (0 - 6) (Sunday to Saturday)",
        "# * * * * * <command to execute>",
        "# DO NOT EDIT THIS FILE - edit the master and reinstall.\n# (- installed on Mon Jan  4)",
    ],
)
def test_a_heading_of_the_columns_is_no_description(heading):
    [task], notes = read(f"{heading.strip()}\n# Day of the week report\n@daily tidy")
    assert task["description"] == "Day of the week report"
    assert "commented out" not in notes


@pytest.mark.parametrize(
    ("variable", "note"), [("CRON_TZ", "Debian and Ubuntu ignores it"), ("TZ", "does not move")]
)
def test_a_zone_that_cron_may_have_ignored_is_noted(variable, note):
    assert note in read(f"{variable}=Asia/Tokyo\n@daily tidy")[1]
