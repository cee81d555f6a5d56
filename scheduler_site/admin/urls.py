from django.urls import URLPattern, URLResolver, path

from scheduler_site.admin import (
    dashboard,
    execution_page,
    history,
    manage,
    task_list,
    task_page,
    wizard,
)

urlpatterns: list[URLPattern | URLResolver] = [
    path("", dashboard.dashboard, name="index"),
    path("tasks/", task_list.task_list, name="tasks"),
    path("tasks/<int:pk>/", task_page.task_page, name="task"),
    path("executions/<int:pk>/", execution_page.execution_page, name="execution"),
    path("history/", history.history, name="history"),
    *wizard.urlpatterns,
    *manage.urlpatterns,
]
