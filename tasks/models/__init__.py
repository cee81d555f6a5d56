from tasks.models.approval import Approval
from tasks.models.attention import Attention
from tasks.models.awaited_file import AwaitedFile, AwaitedFolder, FileNeed
from tasks.models.deadline import Deadline, ExpectedRun
from tasks.models.dependency import Dependency
from tasks.models.execution import Execution
from tasks.models.fan_out import FanOut
from tasks.models.history import Attempt, ExecutionEvent, OutputChunk
from tasks.models.hold import DateSkip, Hold
from tasks.models.ledger import LedgerEntry
from tasks.models.maintain import SqlMaintain
from tasks.models.named_server import NamedServer
from tasks.models.note import Acknowledgement, Note
from tasks.models.parameter import Parameter, Property
from tasks.models.ping import Ping, PingKey
from tasks.models.pool import Pool
from tasks.models.project import Membership, Permission, Project, Role
from tasks.models.record import InactivePeriod, PrunedLaunch, Revision, Tally, TaskState
from tasks.models.risk import Risk
from tasks.models.schedule import Schedule
from tasks.models.standing import Standing
from tasks.models.status import Reason, Status, Trigger
from tasks.models.system import SystemSettings
from tasks.models.task import Task
from tasks.models.wait import Need, Wait
from tasks.models.watch import SeenFile, Watch
from tasks.models.worker import Worker

__all__ = [
    "Acknowledgement",
    "Approval",
    "Attempt",
    "Attention",
    "AwaitedFile",
    "AwaitedFolder",
    "DateSkip",
    "Deadline",
    "Dependency",
    "Execution",
    "ExecutionEvent",
    "ExpectedRun",
    "FanOut",
    "FileNeed",
    "Hold",
    "InactivePeriod",
    "LedgerEntry",
    "Membership",
    "NamedServer",
    "Need",
    "Note",
    "OutputChunk",
    "Parameter",
    "Permission",
    "Ping",
    "PingKey",
    "Pool",
    "Project",
    "Property",
    "PrunedLaunch",
    "Reason",
    "Revision",
    "Risk",
    "Role",
    "Schedule",
    "SeenFile",
    "SqlMaintain",
    "Standing",
    "Status",
    "SystemSettings",
    "Tally",
    "Task",
    "TaskState",
    "Trigger",
    "Wait",
    "Watch",
    "Worker",
]
