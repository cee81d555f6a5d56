import pytest

from scheduler_site.definitions.apply import apply_document
from tasks.models import Task
from tests.scheduler_site.admin.wizard.everything import SECTIONS, TASKS


@pytest.fixture
def everything(admin_user):
    """The tasks that use every key, by name."""
    apply_document({"version": 1, **SECTIONS, "tasks": TASKS}, None, False, False)
    return {task.name: task for task in Task.objects.all()}
