"""Projects, what they are granted, and who holds which role in them."""

from __future__ import annotations

from typing import TypeAlias

from django.contrib.auth.models import AnonymousUser, Group, User
from django.db import models
from django.utils.translation import gettext_lazy as _

#: Who acts. None is the command line, whose user can read the home and so may do anything.
Actor: TypeAlias = User | AnonymousUser | None

DEFAULT_PROJECT = "default"


def is_administrator(user: Actor) -> bool:
    return user is None or (user.is_active and user.is_superuser)


class Permission(models.TextChoices):
    VIEW = "view", _("View tasks")
    VIEW_COMMANDS = "view_commands", _("View commands and scripts")
    VIEW_OUTPUT = "view_output", _("View output")
    LAUNCH = "launch", _("Launch and stop")
    SCHEDULE = "schedule", _("Schedule")
    EDIT = "edit", _("Edit")
    MANAGE_MEMBERS = "manage_members", _("Manage members")


class ProjectQuerySet(models.QuerySet["Project"]):
    def visible_to(self, user: Actor, permission: str = Permission.VIEW) -> ProjectQuerySet:
        if is_administrator(user):
            return self.all()
        if not isinstance(user, User) or not user.is_active:
            return self.none()
        memberships = Membership.objects.filter(
            models.Q(user=user) | models.Q(group__user=user),
            **{"role__can_view": True, f"role__can_{permission}": True},
        )
        return self.filter(pk__in=memberships.values("project"))


class UndeletedManager(models.Manager["Project"]):
    def get_queryset(self) -> models.QuerySet[Project]:
        return super().get_queryset().filter(deleted_at=None)


ProjectManager = UndeletedManager.from_queryset(ProjectQuerySet)


class Project(models.Model):
    name = models.CharField(_("name"), max_length=200, unique=True)
    description = models.TextField(_("description"), blank=True)
    #: For those of its tasks that have none of their own. Empty for midnight.
    day_starts = models.TimeField(_("day starts"), null=True, blank=True)
    #: True for the default project, so that a lone administrator never meets a grant.
    unrestricted = models.BooleanField(_("may use everything"), default=False)
    servers = models.ManyToManyField("servers.Server", blank=True, related_name="projects")
    # Lists of names, in which * stands for any text.
    datasources = models.JSONField(_("datasources"), default=list, blank=True)
    properties = models.JSONField(_("properties"), default=list, blank=True)
    maintains = models.JSONField(_("maintains"), default=list, blank=True)
    worker_host = models.BooleanField(_("may use the worker's own host"), default=False)
    own_database = models.BooleanField(_("may query Dueline's own database"), default=False)
    #: Whether a default report has `attach`. It saves other projects' tasks a query.
    attaches_files = models.BooleanField(default=False, db_default=False)
    #: A deleted project stays, out of sight, while deleted tasks of its own do.
    deleted_at = models.DateTimeField(null=True, editable=False)

    objects = ProjectManager()
    with_deleted = ProjectQuerySet.as_manager()

    class Meta:
        ordering = ["name"]
        verbose_name = _("project")
        verbose_name_plural = _("projects")

    def __str__(self) -> str:
        return self.name


class Role(models.Model):
    name = models.CharField(_("name"), max_length=100, unique=True)
    can_view = models.BooleanField(Permission.VIEW.label, default=True)
    can_view_commands = models.BooleanField(Permission.VIEW_COMMANDS.label, default=False)
    can_view_output = models.BooleanField(Permission.VIEW_OUTPUT.label, default=False)
    can_launch = models.BooleanField(Permission.LAUNCH.label, default=False)
    can_schedule = models.BooleanField(Permission.SCHEDULE.label, default=False)
    can_edit = models.BooleanField(Permission.EDIT.label, default=False)
    can_manage_members = models.BooleanField(Permission.MANAGE_MEMBERS.label, default=False)

    class Meta:
        ordering = ["pk"]
        verbose_name = _("role")
        verbose_name_plural = _("roles")

    def __str__(self) -> str:
        return self.name


class Membership(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(User, models.CASCADE, null=True, blank=True, verbose_name=_("user"))
    group = models.ForeignKey(Group, models.CASCADE, null=True, blank=True, verbose_name=_("group"))
    role = models.ForeignKey(Role, models.PROTECT, verbose_name=_("role"))

    class Meta:
        verbose_name = _("member")
        verbose_name_plural = _("members")
        constraints = [
            models.CheckConstraint(
                condition=models.Q(user__isnull=True, group__isnull=False)
                | models.Q(user__isnull=False, group__isnull=True),
                name="member_is_user_or_group",
                violation_error_message=_("Choose either a user or a group."),
            )
        ]

    def __str__(self) -> str:
        return f"{self.user or self.group} ({self.role})"
