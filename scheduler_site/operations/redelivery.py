from scheduler_site.operations.outbox import retry_messages

__all__ = ["retry_messages"]
