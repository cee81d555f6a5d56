from django.core.management import call_command

from tasks.models import Project, Role


def test_no_model_change_lacks_its_migration(db):
    call_command("makemigrations", "--check", "--dry-run")


def test_a_new_database_has_the_default_project_and_the_four_roles(db):
    assert Project.objects.get().unrestricted
    assert [role.name for role in Role.objects.all()] == ["viewer", "operator", "editor", "owner"]
