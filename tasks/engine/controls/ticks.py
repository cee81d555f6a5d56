"""What a worker calls again and again, so that the engine follows the clock and the folders."""

from tasks.engine.lifecycle.parking import finish_parked
from tasks.engine.planning.deadlock_watch import DeadlockWatch
from tasks.engine.planning.expiry import sweep
from tasks.engine.planning.planner import foresee, plan
from tasks.engine.watches.file_checks import Folder
from tasks.engine.watches.file_checks import check as check_folder
from tasks.engine.watches.file_checks import claim_due as claim_due_folders

__all__ = [
    "DeadlockWatch",
    "Folder",
    "check_folder",
    "claim_due_folders",
    "finish_parked",
    "foresee",
    "plan",
    "sweep",
]
