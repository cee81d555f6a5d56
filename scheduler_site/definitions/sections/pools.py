"""`pools`."""

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.fields import validate_one_line
from scheduler_site.definitions.parsing.shapes import Definition
from scheduler_site.definitions.sections.base import Row, Section, not_default
from scheduler_site.definitions.task.lookup import LookupContext
from tasks.models import Pool
from tasks.models.pool import MAX_POOL_SIZE


class PoolForm(forms.ModelForm[Pool]):
    size = forms.IntegerField(
        label=gettext_lazy("Size"),
        min_value=0,
        max_value=MAX_POOL_SIZE,
        help_text=gettext_lazy("How many shares can be in use at once. 0 holds back every task."),
    )

    class Meta:
        model = Pool
        fields = ("name", "size", "description")

    def clean_name(self) -> str:
        name = str(self.cleaned_data["name"])
        validate_one_line(name)
        # These two part the entries of `uses`, where that is typed as one text.
        if "," in name or ":" in name:
            raise ValidationError(_("A pool's name cannot hold “,” or “:”."))
        return name


class Pools(Section[Pool]):
    key, noun, model = "pools", "pool", Pool
    keys = PoolForm.Meta.fields

    def definition(self, row: Row[Pool]) -> Definition:
        return not_default(row.instance, self.keys)

    def may_compare(self, data: Definition, stored: Row[Pool], names: LookupContext) -> bool:
        return True

    def outlasts_import(self, stored: Row[Pool]) -> bool:
        return True

    def read(
        self, data: Definition, stored: Row[Pool] | None, names: LookupContext, place: ErrorPath
    ) -> Row[Pool] | None:
        pool = self.filled(PoolForm, data, stored, place)
        if pool is None:
            return None
        if not stored or stored.instance.size != pool.size:
            names.planned_pools[pool.name] = pool.size
        return Row(pool)
