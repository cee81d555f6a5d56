"""What a running attempt tells the lifecycle."""

from dataclasses import dataclass, field
from datetime import datetime

from tasks.runtime.spec import InFile


@dataclass(frozen=True)
class AttemptInputs:
    """What an attempt runs with. Each field is stored in the execution's column of that name."""

    revision: int
    run_as: str
    server_id: int | None
    server_address: str
    parameters: dict[str, str]
    secret_values: dict[str, str | InFile] = field(repr=False)


@dataclass(frozen=True)
class Result:
    """How an attempt ended. `skipped` stands for an unmet condition, of the kind in `phase`."""

    execution_id: int
    attempt: int
    worker_id: int
    status: str
    finished_at: datetime
    phase: str = ""
    detail: str = ""
    exit_code: int | None = None
    result: str = ""
    result_format: str = "text"
    output_bytes: int = 0
    #: The declared outputs that the attempt set, by name.
    outputs: dict[str, str] | None = None
    inputs: AttemptInputs | None = None
    #: For `lost`: its processes may still be running.
    may_be_running: bool = False
    #: For `lost`: its work has not begun and never will, so it can simply be queued again.
    never_started: bool = False
    #: Given, the result counts only for this very claim. See `adoption.sift`.
    handle: str = ""
    #: False if a further attempt could do the work twice, as when only storing a success failed.
    may_retry: bool = True
    #: `detail` for readers who may not view commands; None if it quotes no setting of the task.
    detail_without_settings: str | None = None
