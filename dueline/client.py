"""Schedules and runs tasks on a Dueline instance, through its API."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self, TypeAlias
from urllib.parse import quote

from dueline.client_actions import Actions, Date, task_path
from dueline.client_applied import Applied, Source, body_for
from dueline.client_errors import Refused
from dueline.client_execution import Execution, noted

if TYPE_CHECKING:
    from dueline.client_connection import Verify

#: A task, and one of its schedules, as a definition file has them.
Task: TypeAlias = dict[str, Any]
Schedule: TypeAlias = Mapping[str, object]

_LARGEST_PAGE = 1000


class Client(Actions):
    """`timeout` is how many seconds a request may go without an answer.

    To trust a private certificate authority, set `SSL_CERT_FILE`, or give `verify` its file or an
    SSL context. A context is used as it is.
    """

    def __init__(self, url: str, token: str, *, timeout: float = 30, verify: Verify = True) -> None:
        # Every worker and maintain imports this package, and few of them need httpx.
        from dueline.client_connection import Connection

        self._connection = Connection(url, token, timeout, verify)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def schedule(self, name: str, *schedules: Schedule, **definition: object) -> Task:
        """Create the task, or replace its whole definition. A second time changes nothing."""
        if schedules:
            definition = dict(schedules=[dict(each) for each in schedules], **definition)
        task: Task = self._connection.request("PUT", task_path(name), definition)
        return task

    def apply(
        self,
        *sources: Source,
        dry_run: bool = False,
        check: bool = False,
        prune: bool = False,
        env: Mapping[str, str] | None = None,
        timeout: float = 300,
    ) -> Applied:
        """As `dueline apply`, for files, folders and mappings. Later ones are overlays.

        `check` is a dry run, whose verdict is `changed`. `env` has the values of `{env: NAME}`.
        """
        options = {"dry_run": dry_run, "check": check, "prune": prune}
        body = body_for(sources, env or {})
        return Applied.from_answer(
            self._connection.request("POST", "apply", body, options, timeout=timeout)
        )

    def reschedule(self, name: str, schedule: Schedule, *more: Schedule) -> Task:
        """Replace its schedules, and leave the rest as it is."""
        schedules = [dict(each) for each in (schedule, *more)]
        task: Task = self._connection.request("PUT", f"{task_path(name)}/schedules", schedules)
        return task

    def unschedule(self, name: str) -> None:
        """Remove its schedules. It can still be run by hand."""
        self._connection.request("DELETE", f"{task_path(name)}/schedules")

    def delete(self, name: str) -> None:
        self._connection.request("DELETE", task_path(name))

    def task(self, name: str) -> Task:
        task: Task = self._connection.request("GET", task_path(name))
        return task

    def list(self, project: str | None = None, *, tag: str | None = None) -> builtins.list[Task]:
        """Every task that the token's user may view, by name."""
        tasks = self._all("tasks", project=project, tag=tag)
        # Dueline 0.1.0 ignores the filter, and has no tags.
        return [task for task in tasks if not tag or tag in task.get("tags", ())]

    def ping_url(self, name: str, *, renew: bool = False) -> str:
        """The secret address that an outside job pings. With `renew`, the old one stops working."""
        answer = self._connection.request("POST" if renew else "GET", f"{task_path(name)}/ping_url")
        return str(answer["url"])

    def pools(self) -> builtins.list[dict[str, Any]]:
        """Each pool's `name` and `size`, how much is `in_use`, and how many are `waiting`."""
        return self._all("pools")

    def day(
        self,
        date: Date | None = None,
        *,
        project: str | None = None,
        tag: str | None = None,
        what_if: str | Iterable[str] = (),
    ) -> dict[str, Any]:
        """A business date, by default the present one. A what-if is like `extract=+40m`."""
        what_ifs = [what_if] if isinstance(what_if, str) else [*what_if]
        path = f"days/{_segment(date or 'today')}"
        day: dict[str, Any] = self._connection.request(
            "GET", path, query={"project": project, "tag": tag, "what_if": what_ifs}
        )
        return day

    def sla(
        self, month: str, *, project: str | None = None, tag: str | None = None
    ) -> dict[str, Any]:
        """Each task's service level over a month that is written like `2026-11`."""
        query = {"project": project, "tag": tag}
        levels: dict[str, Any] = self._connection.request(
            "GET", f"sla/{_segment(month)}", query=query
        )
        return levels

    def run(
        self,
        name: str,
        parameters: Mapping[str, object] | None = None,
        *,
        date: Date | None = None,
        idempotency_key: str | None = None,
        note: str = "",
    ) -> Execution:
        """Queue it. Repeated with the same key, it returns the first call's execution."""
        # Dueline 0.1.0 refuses the key `date`, even if it is null.
        dated = {} if date is None else {"date": date}
        answer = self._connection.request(
            "POST",
            f"{task_path(name)}/run",
            {"parameters": dict(parameters or {}), **dated, **noted(note)},
            headers={"Idempotency-Key": quote(idempotency_key)} if idempotency_key else None,
        )
        return Execution.from_answer(self._connection, answer)

    def execution(self, execution_id: int) -> Execution:
        answer = self._connection.request("GET", f"executions/{execution_id:d}")
        return Execution.from_answer(self._connection, answer)

    def history(
        self,
        task: str | None = None,
        limit: int = 100,
        *,
        date: Date | None = None,
        tag: str | None = None,
    ) -> builtins.list[Execution]:
        """The newest executions first, without the items of a `for_each`."""
        query = {"task": task, "tag": tag, "business_date": None if date is None else str(date)}
        page = self._connection.request("GET", "executions", query={**query, "limit": limit})
        found = [Execution.from_answer(self._connection, answer) for answer in page["items"]]
        # Dueline 0.1.0 ignores these filters, and answers with every execution.
        if (date is not None or tag) and any(
            execution.business_date is None for execution in found
        ):
            raise Refused("This Dueline is too old to know business dates or tags.")
        return found

    def children(self, execution_id: int) -> builtins.list[Execution]:
        """The steps, or the items of a `for_each`, that an execution has launched, oldest first."""
        answers = self._all("executions", parent=execution_id, limit=_LARGEST_PAGE)
        # One that is launched meanwhile moves the others down, so a page may repeat some.
        by_id = {answer["id"]: answer for answer in answers}
        return [Execution.from_answer(self._connection, by_id[pk]) for pk in sorted(by_id)]

    def wait(self, execution_id: int, timeout: float | None = None) -> Execution:
        return self.execution(execution_id).wait(timeout)

    def log(self, execution_id: int, attempt: int | None = None) -> str:
        return self.execution(execution_id).log(attempt)

    def stop(self, execution_id: int, *, note: str = "") -> Execution:
        return self.execution(execution_id).stop(note=note)

    def _all(self, path: str, **query: str | int | None) -> builtins.list[dict[str, Any]]:
        items: builtins.list[dict[str, Any]] = []
        while True:
            page = self._connection.request("GET", path, query={**query, "offset": len(items)})
            items += page["items"]
            if not page["items"] or len(items) >= page["count"]:
                return items


def _segment(value: object) -> str:
    """A slash or a lone dot would turn the request into one for another route."""
    return quote(str(value).replace("/", "-"), safe="").replace(".", "%2E")
