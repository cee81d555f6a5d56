"""Filters by project and by tag. Each offers only what its user may view."""

from django import forms
from django.utils.translation import gettext_lazy as _

from tasks.models import Project, Task
from tasks.models.project import Actor


class ChoiceOfUser(forms.TypedChoiceField):
    """`FilterForm` calls `offer`. With nothing to choose from, the field is not shown."""

    def offer(self, user: Actor) -> None:
        raise NotImplementedError


class ProjectField(ChoiceOfUser):
    def __init__(self) -> None:
        super().__init__(label=_("Project"), coerce=int)

    def offer(self, user: Actor) -> None:
        projects = list(Project.objects.visible_to(user).values_list("pk", "name"))
        self.choices = [("", _("Any")), *projects]
        if len(projects) < 2:
            self.widget = forms.HiddenInput()


class TagField(ChoiceOfUser):
    default_error_messages = {"invalid_choice": _("No task has the tag “%(value)s”.")}

    def __init__(self) -> None:
        super().__init__(label=_("Tag"))

    def offer(self, user: Actor) -> None:
        tags = Task.objects.visible_to(user).tag_names()
        self.choices = [("", _("Any")), *((tag, tag) for tag in tags)]
        if not tags:
            self.widget = forms.HiddenInput()
