"""Importing a crontab into a home that has some of its jobs."""

import pytest

from scheduler_site.definitions.apply import apply_document
from scheduler_site.definitions.save import change_task
from tasks.models import Project, Task
from tests.support.screens import words

ADDRESS = "/import/crontab/"
LINE = "0 6 * * * /opt/backup.sh\n"


@pytest.fixture
def paste(admin_client):
    """Previews and imports, and returns what the preview said."""

    def run(text, project="default"):
        data = {"crontab": text, "project": Project.objects.get(name=project).pk}
        preview = admin_client.post(ADDRESS, data)
        assert not preview.context["form"].errors
        admin_client.post(ADDRESS, data | {"previewed": preview.context["digest"]})
        return words(preview).partition("Preview")[2]

    return run


def values():
    return sorted(each.text for task in Task.objects.all() for each in task.parameters.all())


@pytest.mark.parametrize("name", ["DB", "DB_TOKEN"])
def test_one_line_under_two_values_gives_a_task_for_each(paste, name):
    paste(f"{name}=sales\n{LINE}")
    both = f"{name}=hr\n{LINE}{name}=sales\n{LINE}"
    assert "Import 1 task" in paste(both)
    assert values() == ["hr", "sales"]
    assert paste(both).count("imported before") == 2
    assert values() == ["hr", "sales"]


@pytest.mark.parametrize("above", ["DB=hr", "CRON_TZ=Asia/Tokyo", "SHELL=/bin/bash"])
def test_a_line_under_a_new_variable_is_a_new_job(paste, above):
    paste(LINE)
    first = Task.objects.get().name
    said = paste(f"{above}\n{LINE}")
    assert "imported before" not in said
    assert f"has the line of {first}, with other variables or another zone" in said
    assert Task.objects.count() == 2


def test_who_is_mailed_and_the_order_of_variables_make_no_new_job(paste):
    job = 'SHELL=/bin/sh\n@daily cat  "$A" %in put \n'
    paste(f"A=' 1 '\nB=\n{job}")
    assert "imported before" in paste(f"MAILTO=ops@example.com\nB=\nA=' 1 '\n{job}")
    assert Task.objects.count() == 1


def test_another_project_s_import_blocks_nothing_and_is_left_alone(paste, other_project):
    paste(LINE, "payroll")
    assert "Import 1 task" in paste(LINE)
    assert sorted(Task.objects.values_list("project__name", flat=True)) == ["default", "payroll"]


def test_a_name_that_another_task_has_is_not_taken_over(paste, other_project):
    paste(LINE)
    moved = change_task(Task.objects.get(), {"project": "payroll"}, None).task
    paste(LINE)
    assert Task.objects.get(project__name="default").name == f"{moved.name}-2"
    assert Task.objects.get(project=other_project) == moved


@pytest.mark.parametrize("edit", [{}, {"command": "true", "schedules": [{"every": "1h"}]}])
def test_a_renamed_task_is_not_offered_again(paste, edit):
    paste(f"DB=hr\n{LINE}")
    change_task(Task.objects.get(), {"name": "nightly backup", **edit}, None)
    assert "nightly backup was imported before" in paste(f"DB=hr\n{LINE}")
    assert Task.objects.count() == 1


def test_a_task_counts_however_it_came_and_once_for_a_line_that_repeats(paste):
    task = {"name": "backup", "command": "/opt/backup.sh", "schedules": [{"cron": "0 6 * * *"}]}
    apply_document({"tasks": [task]}, None)
    assert "backup was imported before" in paste(LINE * 2)
    assert Task.objects.count() == 2


def test_the_preview_shows_variables_and_zone_but_no_secret_and_no_flag(paste):
    said = paste(
        "MAILTO=ops@example.com\nDB=hr\nAPI_TOKEN=made-up\nCRON_TZ=Asia/Tokyo\n"
        "0 6 * * * root backup%yes"
    )
    assert "At 06:00 (Asia/Tokyo) root backup Next: Tue 5 Jan, 06:00 JST" in said
    assert "Variables: DB=hr · API_TOKEN=(secret)" in said
    assert "Standard input: yes" in said
    assert "“Mail server”" in said
    assert "“It has a user column" in said
    assert "made-up" not in said
    assert "--" not in said


def test_a_variable_that_was_made_a_secret_makes_no_new_job(paste):
    paste(f"DB=hr\n{LINE}")
    secret = {"name": "DB", "type": "secret", "value": "hr"}
    change_task(Task.objects.get(), {"parameters": [secret]}, None)
    assert "imported before" in paste(f"DB=hr\n{LINE}")
