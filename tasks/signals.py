"""What the engine tells the layers above it. Signals are sent inside its transaction.

They are sent from `lifecycle/records.py`, `lifecycle/attention/` and `controls/`; those about
files, from `specs.py` and the writer, need no lock. The receivers are
connected in `reports/apps.py` and `tasks/apps.py`.
"""

from dataclasses import dataclass
from datetime import date, datetime

from django.dispatch import Signal

from tasks.details import Detail
from tasks.models import Execution, Task


@dataclass(frozen=True)
class Ending:
    #: With its `task` loaded.
    execution: Execution
    #: Failures in a row, this one included; 0 unless it failed. A wait in vain does not count.
    failure_streak: int
    #: This execution succeeded, and so ended a streak of failures or repaired its date.
    recovered: bool
    #: This failure made `pause_after` pause the task.
    paused_task: bool
    #: Failures in a row before this execution.
    previous_streak: int = 0
    #: This execution succeeded for a date that was late.
    was_late: bool = False
    #: It failed, and no other failure of its task and date was open.
    is_new_failure: bool = False
    #: If it failed only because it, or a step, waited in vain: the `cause` of that wait.
    cause: str = ""
    #: The row of attention that tells of it, if there is one.
    attention_id: int | None = None


@dataclass(frozen=True)
class Stuck:
    #: Still queued, and with its `task` loaded.
    execution: Execution
    detail: Detail
    attention_id: int


@dataclass(frozen=True)
class AtRisk:
    task: Task
    day: date
    detail: Detail
    cause: str
    attention_id: int
    #: When the prediction was made. Risks that one prediction finds share it.
    seen_at: datetime
    #: The date has been at risk before, and was safe in between.
    is_repeat: bool


#: Sent with `endings`, a list of Ending, and `now`. A record of missed due times is sent again when
#: it grows; any other skip that grows is not, and neither is a late result.
executions_ended = Signal()

#: Sent with `task`, `day`, `detail`, `attention_id`, `execution`, which is None if nothing is
#: launched, and `cause`, which is empty unless something else holds the task up.
task_late = Signal()

#: Sent with `stuck`, a list of Stuck.
work_stuck = Signal()

#: Sent with `asked`: by each execution that has begun to wait for approval, a sentence on that.
approval_asked = Signal()

#: Sent with `risks`, a list of AtRisk.
deadlines_at_risk = Signal()

#: Sent with `reasons`: by the id of each row of attention that was closed, a sentence on why.
attention_closed = Signal()

#: Sent with `ids`, of rows of attention whose acknowledgement was undone.
attention_reopened = Signal()

#: Sent with `projects`, the id of each task's project by the task's. A receiver returns, by task,
#: the patterns of the files that reports attach, and those of them that a success needs.
files_wanted = Signal()

#: Sent with `execution_id`, `attempt` and `files`, a list of CollectedFile, before the result.
files_collected = Signal()

#: Sent with `execution_ids`. A receiver returns the ids to keep, which keeps their whole workflows.
pruning = Signal()
