import pytest

from servers.models import Server
from tasks.models import Project
from tests.scheduler_site.admin.wizard.form import WizardForm, log_in_with

pytestmark = pytest.mark.django_db


@pytest.fixture
def folder(tmp_path):
    for name in ("a.csv", "<b>.csv", "c.txt"):
        (tmp_path / name).touch()
    return tmp_path


def watching(client, folder, **settings):
    return WizardForm(client).fill(launch="file").fill("watch", path=str(folder), **settings)


def test_the_files_that_match_are_counted_and_named(admin_client, folder):
    form = watching(admin_client, folder, pattern="*.csv")
    assert form.text_of("files") == "2 files match now. <b>.csv, a.csv"
    assert form.fill(watch__pattern="", watch__regex="c.*").text_of("files").startswith("1 file ")


def test_a_folder_that_cannot_be_listed_is_not_an_empty_one(admin_client, folder):
    said = watching(admin_client, folder / "absent").text_of("files")
    assert "absent" in said
    assert "match now" not in said
    assert "regular expression" in watching(admin_client, folder, regex="(").text_of("files")


def test_counting_needs_the_grants_that_saving_needs(client, folder, sshd):
    server = Server.objects.create(**sshd.definition())
    project = Project.objects.create(name="sales")
    log_in_with(client, "sales", "edit")
    form = watching(client, folder)
    assert "granted the worker's own host" in form.text_of("files")
    assert "no server named" in form.fill(watch__server="box").text_of("files")
    project.servers.add(server)
    assert form.text_of("files").startswith("3 files match now.")


def test_counting_hands_no_stored_password_to_another_server(admin_client, everything):
    form = WizardForm(admin_client, everything["load"]).fill(watch__server="db1")
    assert "The stored secret was given for another host" in form.text_of("files")
