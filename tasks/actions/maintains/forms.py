"""The one validator of SQL maintains, for the UI and the definition file."""

from django import forms
from django.utils.translation import gettext_lazy as _

from tasks.actions.maintains import catalog, statements
from tasks.models import SqlMaintain


class SqlMaintainForm(forms.ModelForm[SqlMaintain]):
    class Meta:
        model = SqlMaintain
        fields = ["name", "description", "public", "sql"]
        help_texts = {
            "public": _("Only a public maintain can be chosen or run."),
            "sql": _("Separate statements with semicolons. Each :name is a parameter."),
        }

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if not name.isprintable():
            raise forms.ValidationError(_("A name cannot hold a control character."))
        if name in catalog.python_names():
            raise forms.ValidationError(_("A Python maintain has this name."))
        return name

    def clean_sql(self) -> str:
        # Browsers send CRLF, which would otherwise end up inside strings.
        sql: str = self.cleaned_data["sql"].replace("\r\n", "\n")
        statements.parse(sql)
        return sql
