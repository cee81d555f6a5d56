"""The one validator of SQL maintains, for the UI and the definition file."""

from django import forms
from django.utils.translation import gettext_lazy as _

from tasks.actions.maintains import catalog, statements
from tasks.models import SqlMaintain


class SqlMaintainForm(forms.ModelForm[SqlMaintain]):
    class Meta:
        model = SqlMaintain
        fields = ["name", "description", "public", "sql", "transaction", "raw_cells"]
        help_texts = {
            "public": _("Only a public maintain can be chosen or run."),
            "sql": _("Separate statements with semicolons. Each :name is a parameter."),
            "transaction": _(
                "A failure undoes all statements. Turn it off for VACUUM, or for a procedure that"
                " commits: each statement then stays done, and a retry runs it again."
            ),
            "raw_cells": _(
                "For a feed that a program reads. Otherwise text that a spreadsheet would run,"
                " such as =A1 or +34600, gets an apostrophe in front."
            ),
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
