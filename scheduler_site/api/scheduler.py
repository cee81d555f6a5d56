"""The scheduler as a whole, its workers and its pools."""

from datetime import datetime
from importlib.metadata import version

from django.conf import settings
from django.http import HttpRequest
from ninja import Field, Query, Router, Schema

from scheduler_site import operations
from scheduler_site.api.errors import REFUSALS
from scheduler_site.api.health import is_planning
from scheduler_site.api.paging import Page, Paging
from tasks.engine.queries import pool_usage
from tasks.liveness import live_workers
from tasks.models import Pool, SystemSettings, Worker

router = Router(tags=["scheduler"])


class SchedulerOut(Schema):
    version: str
    time_zone: str
    standby: bool
    planning: bool
    workers: int


class WorkerOut(Schema):
    name: str
    state: Worker.State
    executor: Worker.Executor
    slots: int
    started_at: datetime
    heartbeat_at: datetime


class PoolOut(Schema):
    name: str
    description: str
    size: int
    in_use: int
    waiting: int = Field(description="How many queued executions wait to take a share of it.")


@router.get("scheduler", response={200: SchedulerOut, **REFUSALS})
def get_scheduler(request: HttpRequest) -> object:
    return {
        "version": version("dueline"),
        "time_zone": settings.TIME_ZONE,
        "standby": SystemSettings.load().standby,
        "planning": is_planning(),
        "workers": len(live_workers()),
    }


@router.post("scheduler/standby", response={200: SchedulerOut, **REFUSALS})
def stand_by(request: HttpRequest) -> object:
    """Started workflows finish, and nothing new starts. For administrators."""
    operations.set_standby(request.user, True)
    return get_scheduler(request)


@router.post("scheduler/resume", response={200: SchedulerOut, **REFUSALS})
def resume_scheduling(request: HttpRequest) -> object:
    """End the standby. For administrators."""
    operations.set_standby(request.user, False)
    return get_scheduler(request)


@router.get("workers", response={200: Page[WorkerOut], **REFUSALS})
def list_workers(request: HttpRequest, paging: Query[Paging]) -> object:
    """The live ones."""
    return paging.page(live_workers(), list)


@router.get("pools", response={200: Page[PoolOut], **REFUSALS})
def list_pools(request: HttpRequest, paging: Query[Paging]) -> object:
    """By name. The counts cover every project, and name no task."""
    usage = pool_usage()
    rows = [
        {
            "name": pool.name,
            "description": pool.description,
            "size": pool.size,
            "in_use": usage[pool.pk].in_use,
            "waiting": len(usage[pool.pk].waiting),
        }
        for pool in Pool.objects.all()
        if pool.pk in usage
    ]
    return paging.page(rows, list)
