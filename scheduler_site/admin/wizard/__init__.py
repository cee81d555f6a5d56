"""The task wizard and the schedule editor.

Each step shows its part of a definition as controls and reads it back from what was posted.
save_task alone validates; the page puts each problem beside the control that its path names.
"""

from django.urls import path

from scheduler_site.admin.wizard import views

urlpatterns = [
    path("tasks/add/", views.task_wizard, name="task_add"),
    path("tasks/<int:pk>/edit/", views.task_wizard, name="task_edit"),
    path("tasks/suggestions/<slug:kind>/", views.suggestions, name="task_suggestions"),
]
