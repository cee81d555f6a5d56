"""What to import, in which format, and where to."""

from typing import Any

from django import forms
from django.core import signing
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.widgets import UnfoldAdminFileFieldWidget

from scheduler_site.definitions.importers.frame import formats
from scheduler_site.definitions.importers.frame.formats import Format, likely_format
from scheduler_site.definitions.importers.frame.sources import Source, read_sources
from scheduler_site.definitions.parsing.fields import ZoneField
from servers.models import Server
from tasks.models import Project
from tasks.models.project import DEFAULT_PROJECT

#: Each format, with the fields that mean something for it.
_OPTIONS = {
    formats.CRONTAB: ("server", "mail_server", "system"),
    formats.JIL: ("mail_server",),
    formats.RUNDECK: ("mail_server",),
    formats.SYSTEMD: ("server", "zone"),
    formats.CELERY_BEAT: ("server", "zone", "celery_app", "celery_program", "celery_directory"),
}
_BY_COMMAND = {each.command: each for each in _OPTIONS}
_RARELY_NEEDED = (
    "format",
    "encoding",
    "system",
    "zone",
    "celery_app",
    "celery_program",
    "celery_directory",
)
_SALT = "files to import"


class _FilesWidget(UnfoldAdminFileFieldWidget):
    """The theme's script writes the file's name into its own widget, and fails on any other."""

    allow_multiple_selected = True


class _FilesField(forms.FileField):
    def clean(self, data: Any, initial: Any = None) -> list[Any]:
        clean_one = super().clean
        return [clean_one(each) for each in data or ()]


class ImportForm(forms.Form):
    uploads = _FilesField(
        label=gettext_lazy("Files"),
        required=False,
        # An empty unit means something to systemd.
        allow_empty_file=True,
        widget=_FilesWidget({"multiple": True}),
        help_text=gettext_lazy(
            "A crontab, AutoSys JIL, Rundeck exports, systemd timers with their services, or a "
            "dump of django-celery-beat. Up to 100 files, and 10 MB in all. The import "
            "commands take more."
        ),
    )
    crontab = forms.CharField(
        label=gettext_lazy("Or paste"),
        help_text=gettext_lazy("Such as what crontab -l or systemctl cat prints."),
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 8, "wrap": "off", "spellcheck": "false"}),
    )
    #: A browser clears a file input when the page reloads, so the page carries what was read.
    carried = forms.CharField(required=False, widget=forms.HiddenInput)
    format = forms.ChoiceField(label=gettext_lazy("Format"), required=False)
    encoding = forms.ChoiceField(
        label=gettext_lazy("The files' encoding"),
        required=False,
        choices=[("", gettext_lazy("UTF-8 or UTF-16")), ("cp1252", "Windows (cp1252)")],
    )
    system = forms.BooleanField(
        label=gettext_lazy("It has a user column, like /etc/crontab"), required=False
    )
    zone = ZoneField(
        label=gettext_lazy("Time zone"),
        required=False,
        help_text=gettext_lazy("That of systemd's host, or of the Celery application."),
    )
    celery_app = forms.CharField(
        label=gettext_lazy("Celery application"),
        required=False,
        max_length=200,
        help_text=gettext_lazy("Its module, such as shop.celery."),
    )
    celery_program = forms.CharField(
        label=gettext_lazy("Its celery program"),
        required=False,
        max_length=1000,
        help_text=gettext_lazy("Such as /srv/shop/venv/bin/celery. Empty for the one on the PATH."),
    )
    celery_directory = forms.CharField(
        label=gettext_lazy("Its directory"), required=False, max_length=1000
    )

    def __init__(self, data: Any, files: Any, projects: QuerySet[Project]) -> None:
        super().__init__(None if data is None else data.copy(), files or None)
        #: The files that have been read, at this request or an earlier one.
        self.chosen: list[Source] = []
        self.fields["format"].choices = [  # type: ignore[attr-defined]
            ("", _("Tell from the text")),
            *((command, capfirst(_(each.noun))) for command, each in _BY_COMMAND.items()),
        ]
        servers = Server.objects.only("name")
        if not projects.filter(unrestricted=True).exists():
            servers = servers.filter(projects__in=projects).distinct()
        self.fields["project"] = forms.ModelChoiceField(
            projects,
            label=_("Project"),
            empty_label=None,
            initial=projects.filter(name=DEFAULT_PROJECT).first(),
        )
        for name, kind, label, blank in [
            ("server", Server.Type.SSH, _("Run on"), _("The worker's own host")),
            ("mail_server", Server.Type.SMTP, _("Mail server"), _("None")),
        ]:
            self.fields[name] = forms.ModelChoiceField(
                servers.filter(type=kind), label=label, empty_label=blank, required=False
            )
        self.fields["server"].help_text = _("JIL and Rundeck jobs name their own machines.")

    @property
    def usual_fields(self) -> list[forms.BoundField]:
        return [each for each in self.visible_fields() if each.name not in _RARELY_NEEDED]

    @property
    def rare_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in _RARELY_NEEDED]

    @property
    def uses_rare_fields(self) -> bool:
        return any(each.value() or each.errors for each in self.rare_fields)

    def clean(self) -> None:
        """Sets `sources`, and makes `format` a Format."""
        data = self.cleaned_data
        try:
            self.chosen = self._chosen(data.pop("uploads", []), data.pop("carried", ""))
        except ValidationError as error:
            self.add_error("uploads", error)
        pairs = [(source.name, source.text) for source in self.chosen]
        self.data["carried"] = signing.dumps(pairs, salt=_SALT, compress=True) if pairs else ""  # type: ignore[index]
        if self.errors:
            return
        pasted = [(_("Pasted text"), data["crontab"].encode())] if data["crontab"].strip() else []
        data["sources"] = [*self.chosen, *read_sources(pasted, "utf-8")]
        if not data["sources"]:
            raise ValidationError(_("Choose files, or paste a text."))
        data["format"] = chosen = _format_of(data["sources"], _BY_COMMAND.get(data["format"]))
        for name in {name for names in _OPTIONS.values() for name in names} - {*_OPTIONS[chosen]}:
            if data[name]:
                self.add_error(name, _("This does not apply to %s. Clear it.") % _(chosen.noun))

    def _chosen(self, uploads: list[Any], carried: str) -> list[Source]:
        if uploads:
            contents = ((upload.name, upload.read()) for upload in uploads)
            return read_sources(contents, self.cleaned_data.get("encoding", ""))
        if not carried or "forget" in self.data:
            return []
        try:
            return [Source(*pair) for pair in signing.loads(carried, salt=_SALT)]
        except signing.BadSignature:
            raise ValidationError(_("Choose the files again.")) from None


def _format_of(sources: list[Source], chosen: Format | None) -> Format:
    """What has the sign of no format is read as a crontab, which says what each line lacks."""
    likely = [(source, likely_format(source)) for source in sources]
    found = chosen or next((each for _source, each in likely if each), formats.CRONTAB)
    for source, other in likely:
        if other is formats.DEFINITIONS and (found is other or not found.recognises(source)):
            raise source.at().refusal(_("This is a Dueline definition file. Apply it as it is."))
        if other and not found.recognises(source):
            raise source.at().refusal(
                _("This looks like %(likely)s, not %(expected)s. Import one format at a time.")
                % {"likely": _(other.noun), "expected": _(found.noun)}
            )
    return found
