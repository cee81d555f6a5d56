from tasks.models import Project, Task
from tests.support.screens import words

ADDRESS = "/import/crontab/"


def pasted(text="0 6 * * * /opt/backup.sh\n@reboot /opt/start\n"):
    return {"crontab": text, "project": Project.objects.get(name="default").pk}


def test_only_what_was_previewed_is_imported_and_never_twice(client_with):
    client = client_with("editor")
    preview = client.post(ADDRESS, pasted())
    assert "Line 2: not carried over" in words(preview)
    assert "Import 1 task" in words(preview)
    confirmed = {"previewed": preview.context["digest"]}
    client.post(ADDRESS, pasted("0 7 * * * /opt/other") | confirmed)
    assert not Task.objects.exists()
    client.post(ADDRESS, pasted() | confirmed)
    assert not Task.objects.get().active
    Task.objects.update(active=True)
    assert "imported before" in words(client.post(ADDRESS, pasted()))
    client.post(ADDRESS, pasted() | confirmed)
    assert Task.objects.get().active


def test_a_lacking_grant_is_told_on_the_form(client_with):
    Project.objects.update(unrestricted=False)
    answer = client_with("editor").post(ADDRESS, pasted())
    assert "host" in str(answer.context["form"].non_field_errors())
