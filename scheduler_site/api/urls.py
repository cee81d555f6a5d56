"""What programs call: the API, the health check and the metrics."""

from django.http import HttpRequest, HttpResponse
from django.urls import path, re_path
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI

from scheduler_site.api import (
    applying,
    approvals,
    days,
    executions,
    holds,
    notes,
    pings,
    repairs,
    resources,
    reverting,
    scheduler,
    service_levels,
    task_controls,
    tasks,
)
from scheduler_site.api.authentication import Bearer, token_or_login
from scheduler_site.api.bodies import TextParser
from scheduler_site.api.errors import answer_errors_of, refusal
from scheduler_site.api.health import healthz
from scheduler_site.api.metrics import metrics
from scheduler_site.middleware import API_PATH
from scheduler_site.ping_paths import PING_PATH

api = NinjaAPI(
    title="Dueline",
    version="1",
    description="Make a token with `dueline token USER`, and give it under Authorize.",
    urls_namespace="api",
    auth=Bearer(),
    parser=TextParser(),
    docs_url=None,
    docs_decorator=token_or_login,
)
answer_errors_of(api)
for module in (
    tasks,
    task_controls,
    applying,
    pings,
    executions,
    notes,
    holds,
    repairs,
    approvals,
    days,
    service_levels,
    resources,
    reverting,
    scheduler,
):
    api.add_router("", module.router)


@csrf_exempt
def _no_such_route(request: HttpRequest) -> HttpResponse:
    return refusal(404, _("There is no such route. openapi.json lists them."))


urlpatterns = [
    path("healthz", healthz, name="healthz"),
    path("metrics", metrics, name="metrics"),
    re_path(f"^{PING_PATH}(?P<rest>.*)", pings.take_ping, name="ping"),
    path(API_PATH, api.urls),
    re_path(f"^{API_PATH}.", _no_such_route, name="no_such_route"),
]
