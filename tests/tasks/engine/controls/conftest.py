from tests.support.repairs import carried_work_runs_at_once

__all__ = ["carried_work_runs_at_once"]
