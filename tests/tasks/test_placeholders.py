import re
from datetime import date

import pytest
from django.core.exceptions import ValidationError

from dueline import Context, Failure
from tasks import placeholders
from tasks.actions.http_form import HttpForm
from tasks.actions.http_placeholders import Placeholders

VALUES = placeholders.values_of(
    Context(
        business_date=date(2027, 1, 4),
        parameters={"day": date(2027, 1, 3), "region": "a/${day}", "none": None},
        environment={"day": "030127"},
    )
)


def test_a_path_takes_values_and_formatted_dates():
    path = "/${DUELINE_BUSINESS_DATE:%Y/%m/%-d}/${DUELINE_BUSINESS_DATE}/${day}${day:.%b}/${region}"
    assert placeholders.fill(path, VALUES) == "/2027/01/4/2027-01-04/030127.Jan/a/${day}"


@pytest.mark.parametrize("path", ["${other}", "${region:%Y}", "${none:%Y}", "${day:%9999999Y}"])
def test_a_placeholder_without_a_value_fails(path):
    with pytest.raises(Failure, match=re.escape(path)):
        placeholders.fill(path, VALUES)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("${other}", "is no parameter"),
        ("${region:%Y}", "only a date"),
        ("${day:%Q}", "“%Q” is no part of a date"),
        ("${day:%%}", "with codes such as"),
        ("${day:YYYYMMDD}", "is no placeholder"),
        ("${day", "is no placeholder"),
    ],
)
def test_saving_refuses_what_could_not_be_filled(path, message):
    with pytest.raises(ValidationError, match=message):
        placeholders.check(f"/${{DUELINE_DUE_AT:%H}}/{path}", ["day", "region"], ["day"])


def test_a_request_keeps_a_formats_slashes_and_what_is_no_placeholder():
    request = Placeholders(VALUES)
    url = request.url("http://x/${day:%Y/%m}/${region}?on=${day:%d #%m}")
    assert url == "http://x/2027/01/a%2F%24%7Bday%7D?on=03%20%2301"
    assert request.text("$${day:%Y} ${1} ${day:-5%}") == "${day:%Y} ${1} ${day:-5%}"
    body = '{"a": ${day:%Y%m%d}, "b": "${day}"}'
    assert request.body(body, "json") == '{"a": "20270103", "b": "030127"}'
    assert HttpForm({"url": "http://x/${day:%Y/%m}", "body": body}).is_valid()
    assert list(HttpForm({"url": "http://x/${day:%Q}"}).errors) == ["url"]
