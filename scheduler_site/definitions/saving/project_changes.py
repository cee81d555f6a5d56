"""What a project's new `day_starts` means for its tasks."""

from tasks.models import Project, Task


def after_project_changed(before: Project, project: Project) -> None:
    """In the transaction that stored the project."""
    if before.day_starts != project.day_starts:
        Task.with_deleted.filter(project=project).update(project_day_starts=project.day_starts)
