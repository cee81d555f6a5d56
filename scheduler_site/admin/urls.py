from django.urls import URLPattern, URLResolver, path

from scheduler_site.admin import manage, wizard
from scheduler_site.admin.dashboard import dashboard_page, inbox, pulse, workers
from scheduler_site.admin.day import day_page, forecast_page, service_levels_page
from scheduler_site.admin.executions import execution_page, history, launching, output
from scheduler_site.admin.parts import charts
from scheduler_site.admin.parts.offers import action_urls
from scheduler_site.admin.tasks import backfilling, task_controls, task_list, task_page, task_pings

urlpatterns: list[URLPattern | URLResolver] = [
    path("", dashboard_page.dashboard, name="index"),
    path("outcomes/", charts.outcomes, name="outcomes"),
    path("examples/", dashboard_page.load_examples, name="load_examples"),
    path("pulse/", pulse.pulse, name="pulse"),
    path("tasks/", task_list.task_list, name="tasks"),
    path("tasks/activate/", task_controls.set_active, {"active": True}, name="activate"),
    path("tasks/deactivate/", task_controls.set_active, {"active": False}, name="deactivate"),
    path("tasks/pause/", task_controls.pause, name="pause"),
    path("tasks/unpause/", task_controls.unpause, name="unpause"),
    path("tasks/stop/", task_controls.stop, name="stop_tasks"),
    path("tasks/delete/", task_controls.delete, name="delete"),
    path("tasks/acknowledge/", task_controls.acknowledge, name="acknowledge"),
    path(
        "tasks/acknowledge-reports/",
        task_controls.acknowledge_undelivered,
        name="acknowledge_reports",
    ),
    path("tasks/<int:pk>/", task_page.task_page, name="task"),
    path("tasks/<int:pk>/durations/", charts.durations, name="durations"),
    path("tasks/<int:pk>/revisions/<int:number>/", task_page.revision, name="revision"),
    path("tasks/<int:pk>/launch/", launching.launch, name="launch"),
    path("tasks/<int:pk>/backfill/", backfilling.backfill, name="backfill"),
    path("tasks/<int:pk>/skip-next/", task_controls.skip_next, name="skip_next"),
    path("tasks/<int:pk>/renew-ping-url/", task_pings.renew, name="renew_ping_url"),
    path("executions/<int:pk>/", execution_page.execution_page, name="execution"),
    path("executions/<int:pk>/output/", output.poll, name="output"),
    path("executions/<int:pk>/output/download/", output.download_output, name="download_output"),
    path("executions/<int:pk>/result/", output.download_result, name="download_result"),
    path("executions/<int:pk>/stop/", launching.stop, name="stop"),
    path("executions/<int:pk>/run-again/", launching.run_again, name="run_again"),
    path("executions/<int:pk>/resume/", launching.resume, name="resume"),
    path("history/", history.history, name="history"),
    path("day/", day_page.day_page, name="day"),
    path("day/summary/", day_page.day_summary, name="day_summary"),
    path("day/tasks/<int:pk>/", day_page.day_task, name="day_task"),
    path("forecast/", forecast_page.forecast_page, name="forecast"),
    path("service-levels/", service_levels_page.service_levels_page, name="service_levels"),
    path("service-levels/csv/", service_levels_page.download, name="service_levels_csv"),
    path("inbox/", inbox.inbox_page, name="inbox"),
    path("inbox/<int:pk>/read/", inbox.mark_read, name="dismiss"),
    path("inbox/<int:pk>/read-all/", inbox.read_all, name="read_all"),
    path("workers/", workers.workers_page, name="workers"),
    path("workers/standby/", workers.set_standby, {"on": True}, name="standby"),
    path("workers/end-standby/", workers.set_standby, {"on": False}, name="end_standby"),
    path("workers/rewind/", workers.rewind_schedules, name="rewind"),
    *action_urls(),
    *wizard.urlpatterns,
    *manage.urlpatterns,
]
