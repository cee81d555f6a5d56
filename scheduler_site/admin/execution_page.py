from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from scheduler_site.admin.pages import page
from tasks.models import Execution


def execution_page(request: HttpRequest, pk: int) -> HttpResponse:
    execution = get_object_or_404(Execution.objects.visible_to(request.user), pk=pk)
    context = {"title": str(execution), "executions": [execution]}
    return page(request, "screens/history.html", context)
