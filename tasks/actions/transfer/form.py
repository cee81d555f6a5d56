"""The settings of a transfer."""

import posixpath
import re
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _

from tasks import placeholders

PATH_FIELDS = ("from", "to", "move_to")
_WILDCARD = re.compile(r"[*?]")


def _validate_path(path: str) -> None:
    if not path.isprintable():
        raise ValidationError(_("A path is one line of text."))
    names = placeholders.names_in(path)
    placeholders.check(path, names, names)


def _validate_folder(path: str) -> None:
    if _WILDCARD.search(placeholders.PLACEHOLDER.sub("", path)):
        raise ValidationError(_("A folder takes no wildcard. Files keep their names."))


def _validate_source(path: str) -> None:
    folder, name = posixpath.split(placeholders.PLACEHOLDER.sub("x", path))
    if name in ("", ".", ".."):
        raise ValidationError(_("End it with a file's name or a pattern, such as *.csv or *."))
    if _WILDCARD.search(folder):
        raise ValidationError(_("Only the last part of the path may have wildcards."))


def _path(label: Any, help_text: Any, validator: Any, required: bool = True) -> forms.CharField:
    return forms.CharField(
        label=label,
        help_text=help_text,
        required=required,
        max_length=1000,
        validators=[_validate_path, validator],
    )


def _choice(label: Any, *choices: tuple[str, Any]) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, choices=choices, initial=choices[0][0], required=False)


# `from` is a keyword, so a class body cannot declare it.
_Source: Any = type(
    "_Source",
    (forms.Form,),
    {
        "from": _path(
            _("Files"),
            _("Such as /out/*.csv. ${DUELINE_FILE} is the file that a watch or a wait found."),
            _validate_source,
        )
    },
)


class TransferForm(_Source):  # type: ignore[misc]
    from_server = forms.CharField(label=_("Source server"), required=False, max_length=200)
    to = _path(_("Target folder"), _("${name} is a parameter's value."), _validate_folder)
    to_server = forms.CharField(label=_("Target server"), required=False, max_length=200)
    after = _choice(
        _("Once a file is delivered"),
        ("keep", _("Keep the source")),
        ("delete", _("Delete the source")),
        ("move", _("Move the source")),
    )
    move_to = _path(
        _("Move it to"), _("A folder on the source's side."), _validate_folder, required=False
    )
    existing = _choice(
        _("If the target has that name"),
        ("fail", _("Fail")),
        ("replace", _("Replace that file")),
        ("skip", _("Skip the file")),
    )
    allow_none = forms.BooleanField(label=_("Succeed if no file matches"), required=False)

    def clean(self) -> dict[str, Any]:
        data: dict[str, Any] = self.cleaned_data
        if self.errors:
            return data
        for key in ("after", "existing"):
            data[key] = data[key] or self.fields[key].initial
        if data["after"] == "move" and not data["move_to"]:
            self.add_error("move_to", _("Name the folder to move the source to."))
        elif data["after"] != "move" and data["move_to"]:
            self.add_error("move_to", _("This has no effect unless the source is to be moved."))
        elif not placeholders.PLACEHOLDER.search(posixpath.basename(data["from"])):
            is_one_place = data["from_server"] == data["to_server"]
            source = posixpath.dirname(data["from"])
            if clash := folder_clash(source, data["to"], data["move_to"], is_one_place):
                self.add_error(*clash)
        return data


def folder_clash(source: str, to: str, move_to: str, is_one_place: bool) -> tuple[str, Any] | None:
    """The field and the message, if two of the folders are plainly the same one."""
    source, to = posixpath.normpath(source), posixpath.normpath(to)
    archive = move_to and posixpath.normpath(move_to)
    if is_one_place and source == to:
        return "to", _("The target is the folder that the files are in.")
    if archive == source:
        return "move_to", _("The files would be moved to the folder that they are in.")
    if is_one_place and archive == to:
        return "move_to", _("The files would be moved to the folder that they were copied to.")
    return None
