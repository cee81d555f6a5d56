import pytest
from django.core.exceptions import ImproperlyConfigured

from scheduler_site.settings.environment import settings_in


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "dueline.env").write_bytes(content)
        return settings_in(tmp_path / "dueline.env")

    return read


@pytest.mark.parametrize(
    "content",
    [
        b"ZONE=a=b#c",
        b"\xef\xbb\xbfZONE=a=b#c\r\n",
        b"  # The office\n \nZONE = a=b#c \n",
        b"\texport  ZONE=a=b#c\n",
    ],
)
def test_a_settings_file_as_people_type_it_reads_as_a_clean_one(read, content):
    assert read(content) == "ZONE=a=b#c"


@pytest.mark.parametrize(
    ("content", "cause"), [(b"A=1\nPASSWORD: hunter2", "line 2"), (b"A=hunter2\xe9", "not UTF-8")]
)
def test_what_cannot_be_read_is_refused_without_being_repeated(read, content, cause):
    with pytest.raises(ImproperlyConfigured, match=cause) as caught:
        read(content)
    assert "hunter2" not in str(caught.value)


def test_a_file_that_cannot_be_opened_is_not_taken_for_a_missing_one(tmp_path):
    assert settings_in(tmp_path / "missing") == ""
    with pytest.raises(ImproperlyConfigured, match="cannot be read"):
        settings_in(tmp_path)
