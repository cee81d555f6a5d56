from django.apps import AppConfig


class ReportsConfig(AppConfig):
    name = "reports"

    def ready(self) -> None:
        from reports import receivers, retention
        from tasks import signals

        signals.executions_ended.connect(receivers.report_endings)
        signals.task_late.connect(receivers.report_lateness)
        signals.pruning.connect(retention.spare_unsent)
