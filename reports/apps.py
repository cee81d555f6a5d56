from django.apps import AppConfig


class ReportsConfig(AppConfig):
    name = "reports"

    def ready(self) -> None:
        from reports import approval_requests, attachments, escalation, receivers, retention
        from tasks import signals

        signals.executions_ended.connect(receivers.report_endings)
        signals.task_late.connect(receivers.report_lateness)
        signals.deadlines_at_risk.connect(receivers.report_risks)
        signals.work_stuck.connect(receivers.report_stuck)
        signals.approval_asked.connect(approval_requests.report_requests)
        signals.attention_closed.connect(escalation.drop_for_closed)
        signals.attention_reopened.connect(escalation.hold_again)
        signals.files_wanted.connect(attachments.wanted)
        signals.files_collected.connect(attachments.store)
        signals.pruning.connect(retention.spare_unsent)
