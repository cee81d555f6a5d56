import pytest


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b'{"command": "true",}', 400, "line 1 column 20"),
        (b'{"command": "\xff"}', 400, "utf-8"),
        (b"[" * 100_000, 400, "recursion"),
        (b'{"a":' * 50 + b"1" + b"}" * 50, 422, "nested"),
        (b'{"command": "true", "keep": ' + b"9" * 5000 + b"}", 422, "keep"),
        (b'{"command": "true", "keep": 1e999}', 422, "keep"),
        (b'{"command": "true", "timeout": NaN}', 422, "timeout"),
        (b'{"command": "true", "\\u0000": 1}', 422, "NUL"),
        (b"[]", 422, "dictionary"),
        (b"", 422, "required"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_malformed_body_is_refused_with_its_cause(api, body, status, cause):
    assert cause in api("PUT tasks/report", body, status)["detail"]


def test_json_with_a_byte_order_mark_and_sent_as_a_form_is_read(api):
    response = api.client.put(
        "/scheduler/api/v1/tasks/report",
        '\ufeff{"command": "date +%00"}'.encode(),
        content_type="application/x-www-form-urlencoded",
    )

    assert response.json()["command"] == "date +%00"
