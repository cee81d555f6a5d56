from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from scheduler_site.admin.pages import page
from tasks.models import Task


def task_page(request: HttpRequest, pk: int) -> HttpResponse:
    task = get_object_or_404(Task.objects.visible_to(request.user), pk=pk)
    context = {"title": task.name, "executions": task.executions.order_by("-pk")[:50]}
    return page(request, "screens/history.html", context)
