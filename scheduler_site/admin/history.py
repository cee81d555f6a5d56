from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from scheduler_site.admin.pages import page
from tasks.models import Execution


def history(request: HttpRequest) -> HttpResponse:
    executions = Execution.objects.visible_to(request.user).light().select_related("task")
    context = {"title": _("History"), "executions": executions.order_by("-pk")[:50]}
    return page(request, "screens/history.html", context)
