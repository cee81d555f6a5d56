from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from scheduler_site.admin.pages import page
from tasks.models import Task


def task_list(request: HttpRequest) -> HttpResponse:
    tasks = Task.objects.visible_to(request.user).order_by("name")
    return page(request, "screens/tasks.html", {"title": _("Tasks"), "tasks": tasks[:50]})
